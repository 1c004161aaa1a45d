# Self-imitation's default search space.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.imitation_updates: choice(1, 2, 4)
algo.imitation_coef: tag(log, interval(3e-2, 1))
algo.imitation_value_coef: tag(log, interval(1e-3, 1e-1))
algo.entropy_coef: tag(log, interval(1e-5, 3e-2))
