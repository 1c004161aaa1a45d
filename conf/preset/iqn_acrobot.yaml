# IQN on Acrobot.
steps: 60k
model: {hidden: [64]}
algo:
  head_hidden: [64]
  acting_quantiles: 8
  cosines: 16
  dueling: true
  n_step: 5
  train_every: 64
  gradient_steps: 32
  target_every: 250
  epsilon: linear:1:0.05:0.1
optimizer: {lr: "linear:2e-3:0"}
