# TRPO's default search space.
algo.max_kl: tag(log, interval(1e-3, 5e-2))
optimizer.lr: tag(log, interval(1e-4, 3e-3))  # the critic's
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.gae_lambda: choice(0.8, 0.9, 0.95, 0.98, 1.0)
algo.rollout_steps: choice(512, 1024, 2048)
algo.damping: choice(0.01, 0.1)
