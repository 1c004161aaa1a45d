# @package _global_
# Implicit quantile network: learns each action's return at any quantile. Discrete actions.
defaults: [_q, _backup, _self_]
algo:
  name: iqn
  quantiles: 8  # fractions drawn for each prediction
  target_quantiles: 8  # fractions drawn for each TD target
  acting_quantiles: 32  # fractions over which an action's value is averaged
  cosines: 64  # the size of a fraction's embedding
  head_hidden: [128]  # dense layers after the torso's features are multiplied by that embedding
  default_model: {hidden: [128]}
optimizer:
  max_grad_norm: null
