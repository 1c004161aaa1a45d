# TD7's default search space.
optimizer.lr: tag(log, interval(1e-4, 2e-3))
algo.gamma: choice(0.95, 0.98, 0.99, 0.995)
algo.batch_size: choice(128, 256)
algo.target_delay: choice(50, 100, 250, 500)
algo.noise_std: interval(0.05, 0.3)
algo.keep_policy: choice(true, false)
