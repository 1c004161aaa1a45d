# IQN on Acrobot.
steps: 60k
env: {normalize_obs: true}
model: {hidden: [64]}
algo:
  head_hidden: [64]
  acting_quantiles: 8
  cosines: 16
  dueling: true
  n_step: 3
  train_every: 64
  gradient_steps: 16
  target_every: 250
  epsilon: linear:1:0.05:0.1
optimizer: {lr: "linear:2e-3:0"}
