# DQN on CartPole.
steps: 50k
env: {normalize_obs: true}
model: {hidden: [64, 64]}
algo:
  n_step: 8
  train_every: 64
  gradient_steps: 32
  target_every: 128
  loss: squared
  epsilon: linear:1:0.04:0.16
  double: true
optimizer: {lr: "linear:1e-3:0"}
