# @package _global_
# DQN with prioritized replay on Breakout.
defaults:
  - override /algo: dqn
  - override /env: breakout
  - override /replay: prioritized
  - override /optimizer: rmsprop
preset: none
steps: 11M
algo:
  batch_size: 32
  train_every: 4
  random_steps: 50k
  learning_starts: 50k
  target_every: 10k
  epsilon: linear:1:0.1:0.1
replay: {alpha: 0.6, floor: 1e-6, beta: "linear:0.4:1"}
optimizer: {lr: 2.5e-4, alpha: 0.95, momentum: 0.95, eps: 1e-3, max_grad_norm: 0.5}
