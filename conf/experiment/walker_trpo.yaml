# @package _global_
# TRPO with small networks on BipedalWalker.
defaults:
  - override /algo: trpo
  - override /env: bipedal_walker
  - override /model: mlp
  - override /optimizer: adam
preset: none
steps: 5M
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
model:
  actor: {hidden: [32, 32]}
  critic: {hidden: [32]}
algo:
  rollout_steps: 512
  max_kl: 0.01
  cg_steps: 10
  damping: 0.1
  line_search_steps: 10
  acceptance_ratio: 0.1
  critic_epochs: 5
optimizer: {lr: 1e-3, eps: 1e-4}
