# DQN on MountainCar.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 200k  # Some seeds first reach the goal only after 70k steps.
env: {normalize_obs: true}
replay: {capacity: 100k}
algo:
  double: true
  n_step: 3
  batch_size: 128
  train_every: 16
  gradient_steps: 4
  target_every: 600
  epsilon: linear:1:0.07:0.12
optimizer: {lr: "linear:2e-3:0"}
