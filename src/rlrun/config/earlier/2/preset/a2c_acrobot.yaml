# A2C on Acrobot.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
optimizer: {lr: "linear:1e-3:0"}
