# TQC on Hopper, where critics overestimate more than on the other MuJoCo tasks.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
algo: {random_steps: 10k, learning_starts: 10k, dropped_quantiles: 5}
