# @package _global_
# Recurrent PPO on CartPole with both velocities hidden, after RL Baselines3 Zoo (DLR-RM, MIT licence).
defaults:
  - override /algo: ppo
  - override /env: cartpole
  - override /model: lstm
  - override /optimizer: adam
preset: none
steps: 100k
env: {num_envs: 16, hide: [1, 3], normalize_obs: true, normalize_reward: true}
model: {hidden: [], memory: 64, readout: [64], activation: relu}
algo: {gae_lambda: 0.9, rollout_steps: 32, batch_size: 256, epochs: 10, clip: "linear:0.2:0"}
optimizer: {lr: "linear:2e-3:0", eps: 1e-5}
