# @package _global_
# DroQ: SAC with 20 updates a step of critics that have dropout and layer norm. On HalfCheetah, or the env you name.
defaults:
  - override /algo: sac
  - override /env: halfcheetah
model: {critic: {layer_norm: true}}
algo: {train_every: 1, gradient_steps: 20, policy_delay: 20, critic_dropout: 0.01, actor_value: mean}
