# A2C on Atari games.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 10M
env: {num_envs: 16}
algo: {entropy_coef: 0.01, value_coef: 0.25, shared: true}
optimizer: {tensorflow_style: true}
