# @package _global_
# PPO with the Nature CNN on Q*bert.
defaults:
  - override /algo: ppo
  - override /env: qbert
  - override /model: cnn
  - override /optimizer: adam
preset: none
steps: 11M
env: {num_envs: 8}
algo: {rollout_steps: 128, batch_size: 256, epochs: 4, clip: "linear:0.1:0", entropy_coef: 0.01, shared: true}
optimizer: {lr: 2.5e-4, eps: 1e-5, max_grad_norm: 0.5}
