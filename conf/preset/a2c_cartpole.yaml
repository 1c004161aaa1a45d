# A2C on CartPole.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 150k
env: {num_envs: 8}
optimizer: {lr: "linear:1e-3:0"}
