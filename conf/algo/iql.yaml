# @package _global_
# Implicit Q-learning, from `data` alone. Discrete or bounded continuous actions.
defaults: [_offline, _self_]
algo:
  name: iql
  gamma: 0.99  # the discount
  n_step: 1  # rewards in a TD target before it bootstraps
  tau: 0.005  # how far the target networks move to the online ones
  critics: 2  # V learns from the least of their values
  expectile: 0.7  # 0.5 values the data's own policy, and nearer 1 its best actions
  beta: 3.0  # an action's weight is exp(beta x advantage); 0 is behaviour cloning
  max_weight: 100  # the bound on that weight
  return_range: null  # scales the advantages as if the data's best and worst returns were this far apart
optimizer:
  actor: {lr: "cosine:3e-4"}  # optimizer.lr is that of the critics and V
env:
  normalize_obs: true
