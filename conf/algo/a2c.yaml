# @package _global_
# Advantage actor-critic, with n-step returns or GAE. Any action space; can be recurrent.
defaults:
  - _a2c
  - override /optimizer: rmsprop
algo:
  name: a2c
optimizer:
  max_grad_norm: 0.5
