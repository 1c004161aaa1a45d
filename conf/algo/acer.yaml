# @package _global_
# Actor-critic with experience replay, Retrace and a trust region. Discrete actions.
defaults:
  - _policy_gradient
  - override /optimizer: rmsprop
  - override /replay: uniform
algo:
  name: acer
  rollout_steps: 20  # steps per env per update, fresh or replayed
  entropy_coef: 0.01
  value_coef: 0.5  # weight of half the critic's mean squared error
  shared: false  # whether actor and critic share a torso
  replay_ratio: 4  # replayed updates per fresh one; may be a fraction
  poisson: true  # sample their number from a Poisson distribution with that mean; false keeps it fixed
  learning_starts: 10k  # steps before the first replayed update
  rho_cap: 10  # c, the cap on importance ratios in the policy gradient
  retrace_cap: 1  # their cap in the critic's targets
  trust_region: 1  # delta, the bound on each sample's step away from the average policy; null is none
  average_decay: 0.99  # the share of its weights that the average policy keeps at each update
optimizer:
  max_grad_norm: 10
replay:
  capacity: 50k
