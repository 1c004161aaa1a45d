# @package _global_
# An action-conditioned VAE of Ms. Pac-Man, whose capacity grows over the run.
defaults:
  - override /algo: vae
  - override /env: ms_pacman
  - override /model: cnn
  - override /optimizer: rmsprop
preset: none
steps: 2M
env: {num_envs: 16}
algo:
  predict: next_frame
  loss: capacity
  beta: 750
  capacity: linear:0:100
  latent_size: 64
  batch_norm: true
  batch_size: 80
  train_every: 80
optimizer: {lr: 7e-4}
