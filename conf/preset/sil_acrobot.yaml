# Self-imitation on Acrobot.
steps: 200k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {gae_lambda: 0.95, entropy_coef: 0.0, imitation_updates: 1, batch_size: 64}
optimizer: {lr: "linear:1e-3:0"}
