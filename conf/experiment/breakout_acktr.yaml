# @package _global_
# ACKTR with the Nature CNN on Breakout, at the paper's Atari settings.
defaults:
  - override /algo: acktr
  - override /env: breakout
  - override /model: cnn
  - override /optimizer: sgd
preset: none
steps: 11M
env: {num_envs: 32}
algo: {rollout_steps: 20, max_kl: 0.001, damping: 0.01, entropy_coef: 0.01, value_coef: 0.5, shared: true}
optimizer: {lr: "linear:0.25:0", momentum: 0.9}
