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
model: {convs: [[32, 8, 4], [64, 4, 2]], hidden: [128]}  # 9 x 9 positions
algo:
  predict: next_frame
  backdrop: last_frame
  loss: capacity
  # 750 x |KL / 64 - C|, with C rising to 25, where the KL is summed over all the latents.
  beta: 11.71875
  capacity: linear:0:1600:0.05
  # Without these two, the VAE learns only the blinking pills, and misses the figures and the action.
  spatial: true
  subtract_mean: true
  latent_size: 16
  batch_norm: true
  pixel_std: 0.02
  batch_size: 80
  train_every: 80
optimizer: {lr: 7e-4, eps: 1e-5, max_grad_norm: null}
