# @package _global_
# A2C with the Nature CNN on Breakout.
defaults:
  - override /algo: a2c
  - override /env: breakout
  - override /model: cnn
  - override /optimizer: rmsprop
preset: none
steps: 11M
env: {num_envs: 16}
algo: {rollout_steps: 5, entropy_coef: 0.01, value_coef: 0.5, shared: true}
optimizer: {lr: 7e-4, eps: 1e-3, max_grad_norm: 0.5}
