# PQN on Atari games.
# Starts from the settings of CleanRL (MIT licence).
steps: 10M
env: {num_envs: 8}
algo: {batch_size: 256, epsilon: "linear:1:0.01:0.1"}
