# QR-DQN on Atari games.
# The settings of Dopamine's Quantile agent (Google, Apache licence), which also has replay=prioritized.
steps: 10M
algo:
  quantiles: 200
  n_step: 3
  batch_size: 32
  random_steps: 20k
  learning_starts: 20k
  target_every: 8000
  epsilon: linear:1:0.01:0.025
optimizer: {lr: 5e-5, eps: 3.125e-4}
