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
  pixel_std: 0.02
  batch_size: 80
  train_every: 80
optimizer: {lr: 7e-4, eps: 1e-3, max_grad_norm: 0.5}  # RMSprop's first steps are otherwise too large
