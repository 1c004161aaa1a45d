# A2C on Acrobot.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 200k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {gae_lambda: 0.95}
optimizer: {lr: "linear:1e-3:0", tensorflow_style: true}
