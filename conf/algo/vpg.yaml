# @package _global_
# The vanilla policy gradient, with a learned baseline and GAE. Any action space; can be recurrent.
defaults: [_a2c, _self_]
algo:
  name: vpg
  rollout_steps: 1024  # steps per env for each step of the policy
  gae_lambda: 0.97
  normalize_advantages: true
  value_coef: 1.0
  critic_epochs: 20
optimizer:
  lr: 3e-3
