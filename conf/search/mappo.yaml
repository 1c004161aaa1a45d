# MAPPO's default search space.
optimizer.lr: tag(log, interval(3e-5, 3e-3))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.gae_lambda: choice(0.8, 0.9, 0.95, 0.98)
algo.clip: choice(0.1, 0.2, 0.3)
algo.epochs: choice(4, 10, 20)
algo.entropy_coef: tag(log, interval(1e-5, 3e-2))
