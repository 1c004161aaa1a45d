# @package _global_
# Multi-agent PPO: with env=pettingzoo, the critic also sees the global state. Any action space; can be recurrent.
defaults: [ppo, _self_]
algo:
  name: mappo
