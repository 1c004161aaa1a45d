# @package _global_
# A policy-gradient actor with a Q critic that learns from replay. Discrete or bounded continuous actions.
defaults: [_off_policy, _self_]
algo:
  name: qac
  batch_size: 128
  entropy_coef: 0.01  # may be a schedule
  on_policy_actor: false  # the actor takes one step on each new rollout's states, and none on replayed ones
  action_samples: 4  # continuous actions: how many are sampled at each state for the policy gradient
  log_std_init: -0.5  # continuous actions: the starting noise, where the bounds are -1 and 1
