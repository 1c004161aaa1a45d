# @package _global_
# PPO in the shop: rlrun --config-dir my_conf experiment=inventory_ppo
defaults:
  - override /algo: ppo
  - override /env: inventory
steps: 5e4
env:
  num_envs: 4
algo:
  gamma: 0.9
  rollout_steps: 128
optimizer:
  lr: 1e-3
