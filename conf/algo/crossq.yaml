# @package _global_
# CrossQ: SAC with batch renormalisation in place of target networks. Bounded continuous actions.
defaults: [sac, _self_]
algo:
  name: crossq
  policy_delay: 3  # updates of the critics per update of the actor and the temperature
  renorm_momentum: 0.01  # how far each pass moves the running statistics toward the batch's
  renorm_warmup: 100k  # for this many of a network's updates, its layers are plain batch norm
  tau: 1.0  # it must stay 1, as the critics are their own targets
optimizer:
  lr: 1e-3
  beta1: 0.5
