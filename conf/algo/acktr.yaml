# @package _global_
# Actor-critic with natural gradients from K-FAC. Any action space.
defaults:
  - _actor_critic
  - override /optimizer: sgd
algo:
  name: acktr
  rollout_steps: 20  # steps per env per update
  entropy_coef: 0.01
  value_coef: 0.5  # weight of the critic's mean squared error
  shared: false  # whether actor and critic share a torso, and with it one trust region
  max_kl: 0.001  # the bound on a step's predicted KL
  critic_max_kl: null  # a separate critic's own bound: half the mean squared change of its values
  damping: 0.1  # added to the Fisher matrix's diagonal; with less, small networks overshoot max_kl
  statistics_decay: 0.99  # of the running Kronecker factors
  invert_every: 10  # updates between their eigendecompositions
optimizer:
  lr: 0.25  # the largest step size
  momentum: 0.9
