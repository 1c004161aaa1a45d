# @package _global_
# The keys of every policy-gradient algorithm but PPO, which lists its own.
algo:
  name: ???
  _target_: null  # your own subclass
  gamma: 0.99  # the discount
  entropy_coef: 0.0  # weight of the entropy bonus; may be a schedule
  default_model: {hidden: [64, 64], activation: tanh, init: orthogonal}  # used for model keys that say auto
