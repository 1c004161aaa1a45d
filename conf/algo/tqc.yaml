# @package _global_
# Truncated Quantile Critics: SAC with critics that predict the return's distribution. Bounded continuous actions.
defaults: [sac, _self_]
algo:
  name: tqc
  critics: 2  # the TD target pools their quantiles
  quantiles: 25  # for each critic
  dropped_quantiles: 2  # for each critic, this many of the pool's largest are left out of the TD target
  actor_value: mean  # what the actor ascends: the mean of the critics' values, or their min
