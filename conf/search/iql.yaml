# IQL's default search space.
optimizer.lr: tag(log, interval(1e-4, 3e-3))
algo.expectile: choice(0.5, 0.7, 0.8, 0.9)
algo.beta: tag(log, interval(0.3, 30))
algo.gamma: choice(0.95, 0.98, 0.99, 0.995)
algo.tau: tag(log, interval(1e-3, 5e-2))
