# QR-DQN on Acrobot.
steps: 60k
model: {hidden: [64, 64]}
algo:
  quantiles: 10
  dueling: true
  n_step: 3
  batch_size: 128
  train_every: 64
  gradient_steps: 32
  target_every: 250
  epsilon: linear:1:0.05:0.1
optimizer: {lr: "linear:2e-3:0"}
