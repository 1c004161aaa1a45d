# PPO on MountainCar.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {gae_lambda: 0.98, rollout_steps: 16, epochs: 4}
optimizer: {eps: 1e-5}
