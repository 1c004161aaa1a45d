# DQN on MountainCar.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 120k
replay: {capacity: 10k}
algo:
  gamma: 0.98
  batch_size: 128
  train_every: 16
  gradient_steps: 8
  target_every: 600
  epsilon: linear:1:0.07:0.2
optimizer: {lr: 4e-3}
