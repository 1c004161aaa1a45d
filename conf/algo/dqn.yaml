# @package _global_
# Deep Q-learning, with double, dueling and n-step options. Discrete actions.
defaults: [_value_based, _self_]
algo:
  name: dqn
  double: false  # the online network chooses the next action, and the target network values it
