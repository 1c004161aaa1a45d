# @package _global_
# The keys of every algorithm that learns from `data` alone.
defaults:
  - override /replay: uniform
algo:
  name: ???
  _target_: null  # your own subclass
  batch_size: 256  # transitions per update
  default_model: {hidden: [256, 256], activation: relu, init: uniform}  # used for model keys that say auto
