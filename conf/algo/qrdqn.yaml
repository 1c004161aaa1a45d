# @package _global_
# Quantile regression DQN: learns fixed quantiles of each action's return. Discrete actions.
defaults: [_q, _backup, _self_]
algo:
  name: qrdqn
  quantiles: 50  # for each action
  head_hidden: []  # dense layers after the torso; with dueling, each stream has its own
optimizer:
  max_grad_norm: null
