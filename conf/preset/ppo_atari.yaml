# PPO on Atari games.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 10M
env: {num_envs: 8}
algo: {rollout_steps: 128, batch_size: 256, epochs: 4, clip: "linear:0.1:0", entropy_coef: 0.01, shared: true}
optimizer: {lr: "linear:2.5e-4:0", eps: 1e-5}
