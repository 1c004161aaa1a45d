# @package _global_
# A lake whose only reward is at G. A random walk gets there in about one episode of 750,000, as each H ends it.
# The map is Gymnasium's generate_random_map(size=10, seed=0).
defaults:
  - override /algo: ppo
  - override /env: gym
steps: 100k
env:
  id: FrozenLake-v1
  num_envs: 8
  kwargs:
    is_slippery: false
    desc:
      - SFFFHHFFFH
      - HFHFFFHFFF
      - FFFFFFHHFF
      - FFFFFFFHHF
      - FFFFFHFFFH
      - FFHFFFFFFF
      - FFFFFFFHFF
      - FHFHFFFHHF
      - FFFFFFFHFF
      - HHFHHHFHHG
algo:
  rollout_steps: 128
  batch_size: 256
  epochs: 4
  entropy_coef: 0.01
optimizer:
  lr: 1e-3
