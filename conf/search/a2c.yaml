# A2C's default search space.
optimizer.lr: tag(log, interval(1e-4, 1e-2))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.gae_lambda: choice(0.8, 0.9, 0.95, 0.98, 1.0)
algo.rollout_steps: choice(5, 16, 32, 64)
algo.entropy_coef: tag(log, interval(1e-5, 3e-2))
