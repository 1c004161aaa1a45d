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
  backdrop: last_frame
  loss: capacity
  # 750 x |mean KL of a latent - C|, with C rising to 25, for a KL that is summed over the 64 latents.
  beta: 11.71875
  capacity: linear:0:1600:0.05
  latent_size: 64
  batch_norm: true
  pixel_std: 0.02
  batch_size: 80
  train_every: 80
optimizer: {lr: 7e-4, eps: 1e-5, max_grad_norm: null}
