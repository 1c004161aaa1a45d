# Self-imitation on CartPole, on top of A2C's settings there.
steps: 100k
env: {num_envs: 8, normalize_reward: true}
algo: {rollout_steps: 16, gae_lambda: 0.95, imitation_updates: 2, batch_size: 128}
optimizer:
  lr: linear:7e-4:0
  critic: {lr: "linear:2e-3:0"}
