# Self-imitation on Acrobot.
steps: 100k
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
