# @package _global_
# TD3 with behaviour cloning, from `data` alone. Bounded continuous actions.
defaults: [_offline, _self_]
algo:
  name: td3_bc
  gamma: 0.99  # the discount
  n_step: 1  # rewards in a TD target before it bootstraps
  tau: 0.005  # how far the target networks move to the online ones
  alpha: 2.5  # the weight of the value beside the cloning error; 0 is behaviour cloning
  critics: 2  # the TD target takes the least of their values
  policy_delay: 2  # critic updates per update of the actor and the targets
  target_noise: 0.2  # deviation of the noise on the target's action; the bounds are -1 and 1
  target_noise_clip: 0.5  # the bound on that noise
  noise_std: 0.1  # deviation of the noise on actions that are not greedy, as with eval.greedy=false
env:
  normalize_obs: true
