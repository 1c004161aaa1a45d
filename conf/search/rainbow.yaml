# Rainbow's default search space.
optimizer.lr: tag(log, interval(3e-5, 3e-3))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99)  # A higher one would carry returns beyond the atoms.
algo.batch_size: choice(32, 64, 128)
algo.target_every: choice(100, 500, 2000, 10000)
algo.n_step: choice(1, 3, 5)
algo.noisy_std: choice(0.1, 0.25, 0.5)
algo.atoms: choice(51, 101)
