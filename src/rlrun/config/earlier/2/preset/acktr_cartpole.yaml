# ACKTR on CartPole.
steps: 100k
env: {num_envs: 8, normalize_reward: true}
algo: {rollout_steps: 32, gae_lambda: 0.95, critic_max_kl: 0.02}
optimizer: {lr: "linear:0.25:0"}
