# PPO on BipedalWalker.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 5M
env: {num_envs: 32, normalize_obs: true, normalize_reward: true}
algo: {gamma: 0.999, clip: 0.18}
optimizer: {eps: 1e-5}
