# The DQN ensemble on CartPole.
steps: 40k
env: {normalize_obs: true}
model: {hidden: [64, 64]}
algo:
  double: true
  dueling: true
  n_step: 3
  train_every: 64
  gradient_steps: 32
  target_every: null
  tau: 0.1
  loss: squared
  epsilon: linear:1:0.1:0.16
optimizer: {lr: "linear:2e-3:0"}
