# @package _global_
# PPO on Pendulum with full-batch passes, the actor's stopping early past a KL limit.
defaults:
  - override /algo: ppo
  - override /env: pendulum
  - override /optimizer: adam
preset: none
steps: 1M
env: {normalize_obs: true, normalize_reward: true}
algo: {rollout_steps: 4000, batch_size: 4000, epochs: 80, critic_epochs: 80, target_kl: 0.01, gae_lambda: 0.97}
optimizer:
  max_grad_norm: null
  actor: {lr: 3e-4}
  critic: {lr: 1e-3}
