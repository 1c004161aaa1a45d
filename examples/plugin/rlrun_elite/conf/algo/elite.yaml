# @package _global_
# Imitates the best steps of each rollout.
algo:
  name: elite
  _target_: null
  gamma: 0.99
  rollout_steps: 512  # steps per env per rollout
  elite_share: 0.25  # of those, the share to imitate
  default_model: {hidden: [64], activation: tanh, init: orthogonal}
optimizer:
  lr: 1e-2
