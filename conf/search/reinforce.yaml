# REINFORCE's default search space.
optimizer.lr: tag(log, interval(1e-4, 3e-2))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.episodes_per_update: choice(2, 4, 8, 16)
algo.entropy_coef: tag(log, interval(1e-5, 3e-2))
