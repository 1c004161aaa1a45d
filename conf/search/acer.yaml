# ACER's default search space.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.rollout_steps: choice(10, 20, 50)
algo.replay_ratio: choice(1, 2, 4, 8)
algo.entropy_coef: tag(log, interval(1e-5, 3e-2))
