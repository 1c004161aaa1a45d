# ACKTR's default search space.
algo.max_kl: tag(log, interval(1e-4, 1e-2))
optimizer.lr: tag(log, interval(3e-2, 1))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.rollout_steps: choice(10, 20, 40, 80)
algo.damping: tag(log, interval(1e-3, 1e-1))
algo.entropy_coef: tag(log, interval(1e-5, 3e-2))
