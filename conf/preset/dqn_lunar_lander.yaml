# DQN on LunarLander.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
replay: {capacity: 50k}
algo: {batch_size: 128, learning_starts: 0, gradient_steps: 4, target_every: 250, epsilon: "linear:1:0.1:0.12"}
optimizer: {lr: 6.3e-4}
