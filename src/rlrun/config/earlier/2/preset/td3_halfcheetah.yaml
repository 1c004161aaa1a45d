# TD3 on HalfCheetah: the settings for MuJoCo, with the default networks, which take 40% less arithmetic.
steps: 1M
algo: {random_steps: 10k, learning_starts: 10k}
optimizer: {lr: 1e-3}
