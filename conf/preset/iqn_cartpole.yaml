# IQN on CartPole.
steps: 50k
env: {normalize_obs: true}
model: {hidden: [64]}
algo:
  head_hidden: [64]
  acting_quantiles: 8
  cosines: 16
  double: true
  n_step: 8
  train_every: 64
  gradient_steps: 16
  target_every: 128
  epsilon: linear:1:0.04:0.16
optimizer: {lr: "linear:2e-3:0"}
