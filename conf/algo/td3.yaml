# @package _global_
# Twin Delayed DDPG. Bounded continuous actions.
defaults: [_off_policy, _self_]
algo:
  name: td3
  critics: 2  # the TD target takes the least of their values
  policy_delay: 2  # critic updates per update of the actor and the targets
  target_noise: 0.2  # deviation of the noise on the target's action; the bounds are -1 and 1
  target_noise_clip: 0.5  # the bound on that noise
  noise: gaussian  # exploration: gaussian or ornstein_uhlenbeck
  noise_std: 0.1  # may be a schedule
  ou_theta: 0.15  # how much of the Ornstein-Uhlenbeck noise fades in one unit of time
  ou_dt: 1.0  # the time that one step takes for that noise; Stable-Baselines3's default is 0.01
