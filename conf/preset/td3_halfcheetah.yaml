# TD3 on HalfCheetah: the settings for MuJoCo.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
model: {hidden: [400, 300]}
algo: {random_steps: 10k, learning_starts: 10k}
optimizer: {lr: 1e-3}
