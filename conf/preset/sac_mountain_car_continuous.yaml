# SAC with gSDE on MountainCarContinuous. Adapted from RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 50k
model: {hidden: [64, 64]}
replay: {capacity: 50k}
algo:
  sde: true
  gamma: 0.9999
  tau: 0.01
  batch_size: 512
  train_every: 32
  gradient_steps: 32
  random_steps: 0
  learning_starts: 0
  temperature: 0.1
  tune_temperature: false
optimizer: {lr: 3e-4}
