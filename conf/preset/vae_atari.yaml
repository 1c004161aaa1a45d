# The VAE on Atari games, whose small objects need a narrow pixel_std to be worth their KL.
steps: 50k
env: {num_envs: 8}
algo: {batch_size: 32, train_every: 16, pixel_std: 0.02}
