# @package _global_
# Trust Region Policy Optimization. Any action space.
defaults: [_actor_critic, _self_]
algo:
  name: trpo
  rollout_steps: 2048  # steps per env for each step of the policy
  gae_lambda: 0.95
  normalize_advantages: true
  max_kl: 0.01  # the bound on a step's mean KL
  cg_steps: 10  # conjugate-gradient iterations
  damping: 0.1  # added to the Fisher matrix's diagonal
  fisher_stride: 1  # the Fisher matrix is measured on one step in this many
  line_search_steps: 10  # step lengths tried before the policy is restored
  line_search_shrink: 0.8  # each is this much of the one before
  acceptance_ratio: 0.1  # the share of the predicted improvement that a step must achieve
  batch_size: 128  # steps per minibatch of the critic
  critic_epochs: 10  # the critic's passes over each rollout
optimizer:  # the critic's alone
  lr: 1e-3
