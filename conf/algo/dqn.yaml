# @package _global_
# Deep Q-learning, with double, dueling, n-step and Munchausen options. Discrete actions.
defaults: [_value_based, _backup, _self_]
algo:
  name: dqn
