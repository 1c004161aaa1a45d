# The default search space of TD3+BC.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
algo.alpha: tag(log, interval(0.5, 50))
algo.gamma: choice(0.95, 0.98, 0.99, 0.995)
algo.tau: tag(log, interval(1e-3, 5e-2))
