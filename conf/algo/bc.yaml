# @package _global_
# Behaviour cloning: imitates the actions in `data`.
defaults: [_offline, _self_]
algo:
  name: bc
  loss: likelihood  # likelihood fits a stochastic policy; squared fits TD3's deterministic one to bounded actions
env:
  normalize_obs: true
