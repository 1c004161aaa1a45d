# Behaviour cloning's default search space.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
optimizer.weight_decay: choice(0, 1e-5, 1e-4, 1e-3)
algo.batch_size: choice(64, 128, 256)
