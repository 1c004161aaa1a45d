# The VAE on Atari games.
steps: 50k
env: {num_envs: 8}
algo: {train_every: 16}
