# MAPPO on the particle envs of mpe2, whose episodes last 25 steps. Chosen on simple_spread.
steps: 200k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {rollout_steps: 25, batch_size: 300, epochs: 5, gamma: 0.9, gae_lambda: 0.8, entropy_coef: 0.01}
optimizer: {lr: "linear:2e-3:0"}
