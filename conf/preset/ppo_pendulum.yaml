# PPO on Pendulum.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 4}
algo: {gamma: 0.9, rollout_steps: 1024}
eval: {num_envs: 10}
optimizer: {lr: 1e-3, eps: 1e-5}
