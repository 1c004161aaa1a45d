# @package _global_
# The keys of the policy-gradient algorithms that have a state-value critic.
defaults: [_policy_gradient, _self_]
algo:
  gae_lambda: 1.0  # 0 trusts the critic after one step; 1 only at the rollout's end, as n-step returns do
  normalize_advantages: false  # standardise the advantages over the rollout
  log_std_init: 0.0  # continuous actions: the starting noise, where the bounds are -1 and 1
