# PQN's default search space.
optimizer.lr: tag(log, interval(5e-5, 2e-3))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.q_lambda: interval(0.3, 0.95)
algo.rollout_steps: choice(32, 64, 128, 256)
algo.epochs: choice(1, 2, 4, 8)
algo.epsilon: choice(linear:1:0.05:0.1, linear:1:0.05:0.5, linear:1:0.01:0.1, linear:1:0.2:0.2)
