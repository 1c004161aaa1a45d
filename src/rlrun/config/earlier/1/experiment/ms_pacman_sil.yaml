# @package _global_
# A2C with self-imitation on Ms. Pac-Man, from whole games and unclipped rewards.
defaults:
  - override /algo: sil
  - override /env: ms_pacman
  - override /model: cnn
  - override /optimizer: rmsprop
  - override /replay: prioritized
preset: none
steps: 11M
env: {num_envs: 16, life_loss: false, clip_reward: false}
algo: {rollout_steps: 5, entropy_coef: 0.01, shared: true, imitation_updates: 4, imitation_value_coef: 0.01}
optimizer: {lr: 7e-4, eps: 1e-3, max_grad_norm: 0.5}
