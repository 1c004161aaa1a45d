# TRPO on CartPole.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 8, normalize_reward: true}
algo: {rollout_steps: 256, gae_lambda: 0.98, batch_size: 256}
