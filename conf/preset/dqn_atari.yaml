# DQN on Atari games.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 10M
replay: {capacity: 100k}
algo:
  batch_size: 32
  random_steps: 100k
  learning_starts: 100k
  target_every: 1000
  epsilon: linear:1:0.01:0.1
optimizer: {lr: 1e-4}
