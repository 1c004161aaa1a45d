# DQN on CartPole.
steps: 50k
env: {normalize_obs: true}
model: {hidden: [64, 64]}
algo:
  n_step: 3
  batch_size: 128
  train_every: 64
  gradient_steps: 32
  target_every: 128
  loss: squared
  epsilon: linear:1:0.15:0.16  # With less, a good policy stops meeting the states that it must recover from.
  double: true
optimizer: {lr: "linear:1e-3:0"}
