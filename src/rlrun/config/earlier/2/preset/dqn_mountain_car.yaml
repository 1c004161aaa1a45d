# DQN on MountainCar.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 120k
env: {normalize_obs: true}
replay: {capacity: 50k}
algo:
  double: true
  n_step: 3
  batch_size: 128
  train_every: 16
  gradient_steps: 4
  target_every: 600
  epsilon: linear:1:0.07:0.2
optimizer: {lr: "linear:2e-3:0"}
