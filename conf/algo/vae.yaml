# @package _global_
# A variational autoencoder of the env's pictures, for model=encoder. It learns no policy.
defaults:
  - override /replay: uniform
algo:
  name: vae
  _target_: null  # your own subclass
  collect_with: null  # a run whose last policy plays; null plays at random
  predict: frame  # frame reconstructs the observation; next_frame predicts the next from the latent and the action
  backdrop: mean_frame  # what the decoder draws on: mean_frame or, for next_frame, last_frame, which leaves it only what moves
  latent_size: 32  # the size of the latent vector
  spatial: false  # true gives each position of the last convolution a latent of that size, from the same dense layers
  subtract_mean: false  # the encoder sees each frame minus the mean frame, so that what moves stands out
  batch_norm: true  # after each convolution, and the encoder's dense layers
  loss: beta  # what the reconstruction error is added to: none, beta (beta x KL) or capacity (beta x |KL - C|)
  beta: 1.0  # may be a schedule
  capacity: linear:0:50:0.5  # C, in nats
  pixel_std: 0.05  # the noise that the decoder allows a pixel of 0 to 1; less weighs the reconstruction more
  batch_size: 64  # frames per update
  learning_starts: 1000  # steps before the first update
  train_every: 32  # steps, over all envs, between rounds of updates
  gradient_steps: 1  # updates in a round
  held_out_frames: 1024  # frames sampled from the eval.episodes, to measure the error on
  gamma: 0.0  # no effect: rewards play no part
  default_model: {hidden: [512], activation: relu, init: uniform}  # used for model keys that say auto
optimizer:
  lr: 3e-4
  max_grad_norm: 1000  # large, as the loss is summed over pixels
replay:
  capacity: 50k
