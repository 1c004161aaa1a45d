# Discrete SAC on Acrobot. It starts cold: a nearly uniform policy hardly ever swings up to the first reward.
steps: 60k
model: {hidden: [64, 64]}
algo:
  batch_size: 64
  n_step: 3
  train_every: 64
  gradient_steps: 32
  tau: 0.01
  temperature: 0.01
  target_entropy_share: 0.3
optimizer: {lr: "linear:1e-3:0"}
