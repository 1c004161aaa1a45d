# @package _global_
# REINFORCE: the policy gradient from whole episodes, with no critic. Any action space.
defaults: [_policy_gradient, _self_]
algo:
  name: reinforce
  episodes_per_update: 4  # an update waits for this many finished episodes, and takes all there are
  rollout_steps: 32  # steps per env between looks at how many have finished
  longest_episode: 100k  # a longer one fails the run, instead of filling the memory
  normalize_returns: true  # standardise them over the batch, which acts as a baseline
  log_std_init: 0.0  # continuous actions: the starting noise, where the bounds are -1 and 1
optimizer:
  lr: 1e-3
