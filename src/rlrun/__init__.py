"""rlrun: a config-driven runner for deep reinforcement learning."""
