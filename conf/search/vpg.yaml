# The vanilla policy gradient's default search space.
optimizer.lr: tag(log, interval(3e-4, 3e-2))
algo.gamma: choice(0.9, 0.95, 0.98, 0.99, 0.995)
algo.gae_lambda: choice(0.8, 0.9, 0.95, 0.98, 1.0)
algo.rollout_steps: choice(256, 512, 1024, 2048)
algo.critic_epochs: choice(5, 20, 80)
