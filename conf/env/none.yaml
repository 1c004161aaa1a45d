# @package _global_
# No env: an offline algorithm takes the spaces of its data, and is not evaluated.
defaults: [_common@env, _self_]
env:
  name: none
eval:
  episodes: 0
