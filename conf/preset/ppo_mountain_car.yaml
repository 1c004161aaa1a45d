# PPO on MountainCar.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {gae_lambda: 0.98, rollout_steps: 64, batch_size: 256, entropy_coef: 0.003}
optimizer: {lr: "linear:1e-3:0", eps: 1e-5}
