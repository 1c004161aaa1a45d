# A2C on CartPole. A critic that learns faster than the actor keeps a good policy from collapsing.
steps: 100k
env: {num_envs: 8, normalize_reward: true}
algo: {rollout_steps: 16, gae_lambda: 0.95}
optimizer:
  lr: linear:7e-4:0
  critic: {lr: "linear:2e-3:0"}
