# @package _global_
# The keys of every algorithm that learns from replayed transitions.
defaults:
  - override /replay: uniform
algo:
  name: ???
  _target_: null  # your own subclass
  gamma: 0.99  # the discount
  batch_size: 256  # transitions per update
  n_step: 1  # rewards in a TD target before it bootstraps
  random_steps: 1000  # actions are uniformly random for this many steps
  learning_starts: 1000  # steps before the first update
  train_every: 1  # steps, over all envs, between rounds of updates
  gradient_steps: 1  # updates in a round
  target_every: null  # steps between moves of the target networks; null is after each update
  tau: 0.005  # how far the target networks move to the online ones: 1 is a copy, less is Polyak averaging
  default_model: {hidden: [256, 256], activation: relu, init: uniform}  # used for model keys that say auto
