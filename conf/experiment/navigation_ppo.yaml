# @package _global_
# PPO with a two-tower model, steering a robot down an aisle.
defaults:
  - override /algo: ppo
  - override /env: navigation
  - override /model: two_tower
  - override /optimizer: adam
preset: none
steps: 80k
env: {num_envs: 4, normalize_obs: true, normalize_reward: true}
model:
  convs: [[8, 7, 7], [16, 3, 2]]  # a costmap is smooth, so patches that do not overlap lose little
  vector_hidden: [32]
  hidden: [128]
algo: {rollout_steps: 128, batch_size: 256, epochs: 4, gamma: 0.97, gae_lambda: 0.9, shared: true, log_std_init: -0.5}
optimizer: {lr: "linear:1e-3:0", eps: 1e-5}
