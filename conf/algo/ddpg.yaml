# @package _global_
# Deep Deterministic Policy Gradient: TD3 with one critic, no delay and no smoothing. Bounded continuous actions.
defaults: [td3, _self_]
algo:
  name: ddpg
  critics: 1
  policy_delay: 1
  target_noise: 0.0
