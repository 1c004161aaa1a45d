# Self-imitation on Acrobot. At its full weight, imitation leaves the greedy policy stuck in some episodes.
steps: 200k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {gae_lambda: 0.95, entropy_coef: 0.0, imitation_updates: 1, imitation_coef: 0.1, batch_size: 64}
optimizer: {lr: "linear:1e-3:0"}
