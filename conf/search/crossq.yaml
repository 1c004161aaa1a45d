# CrossQ's default search space.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.batch_size: choice(64, 128, 256)
algo.policy_delay: choice(1, 2, 3, 5)
algo.temperature: tag(log, interval(1e-2, 1))
