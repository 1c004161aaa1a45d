# @package _global_
# SimBa: residual blocks with layer norm, on standardised observations.
defaults: [mlp@model, _self_]
model:
  name: simba
  hidden: auto  # the width of each residual block; auto is [128] for a separate actor, else [512,512]
  activation: relu
  init: orthogonal  # which is He-normal inside the blocks, as in the paper; or PyTorch's uniform
  layer_norm: true  # at the start of each block, and after the last
env:
  normalize_obs: true
