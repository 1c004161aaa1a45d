# TQC on BipedalWalker, exploring with gSDE.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 500k
model: {hidden: [400, 300]}
replay: {capacity: 300k}
algo: {sde: true, gamma: 0.98, tau: 0.02, train_every: 64, gradient_steps: 64, random_steps: 10k, learning_starts: 10k}
optimizer: {lr: 7.3e-4}
