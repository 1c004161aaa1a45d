# PPO on LunarLander.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
env: {num_envs: 16}
algo: {gamma: 0.999, gae_lambda: 0.98, rollout_steps: 1024, epochs: 4, entropy_coef: 0.01}
optimizer: {eps: 1e-5}
