# Rainbow on Acrobot, whose discounted returns lie between -100 and 0.
steps: 60k
# With ReLU and normalised observations, a quarter of the seeds swing up late or never.
model: {hidden: [64], activation: tanh}
algo:
  head_hidden: [64]
  atoms: 51
  v_max: 0
  train_every: 64
  gradient_steps: 16
  target_every: 250
optimizer: {lr: "linear:2e-3:0"}
