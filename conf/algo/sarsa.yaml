# @package _global_
# Deep SARSA: learns the value of its own exploring policy. Discrete actions.
defaults: [_value_based, _self_]
algo:
  name: sarsa
replay:
  capacity: 10k  # small, so that what it replays is close to its present policy
