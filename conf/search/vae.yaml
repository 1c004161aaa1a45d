# The VAE's default search space. The weight of the KL is left out: the held-out error always prefers none.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
algo.latent_size: choice(16, 32, 64, 128)
algo.batch_size: choice(32, 64, 128)
algo.batch_norm: choice(true, false)
