# @package _global_
# ACER on Breakout, with two replayed updates per fresh one.
defaults:
  - override /algo: acer
  - override /env: breakout
  - override /model: cnn
  - override /optimizer: rmsprop
  - override /replay: uniform
preset: none
steps: 11M
env: {num_envs: 16}
algo:
  replay_ratio: 2
  poisson: false
  rho_cap: 10
  retrace_cap: 1
  trust_region: 1
  value_coef: 0.5
  entropy_coef: 0.01
  shared: true
optimizer: {lr: 7e-4, eps: 1e-3, alpha: 0.99, max_grad_norm: 10}
replay: {capacity: 800k}  # 50k steps of each env
