# @package _global_
# Soft Actor-Critic. Discrete or bounded continuous actions.
defaults: [_off_policy, _self_]
algo:
  name: sac
  critics: 2  # values are the least of theirs
  temperature: 1.0  # alpha, the weight of entropy: its start if tuned
  tune_temperature: true  # move alpha to keep the entropy at its target
  target_entropy: null  # default: minus the action's size or, if discrete, the share below
  target_entropy_share: 0.5  # of a uniform policy's entropy
