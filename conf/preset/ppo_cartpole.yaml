# PPO on CartPole.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 8}
algo: {gamma: 0.98, gae_lambda: 0.8, rollout_steps: 32, batch_size: 256, epochs: 20, clip: "linear:0.2:0"}
optimizer: {lr: "linear:1e-3:0", eps: 1e-5}
