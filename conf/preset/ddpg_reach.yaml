# DDPG on the reach task, which needs replay=hindsight. From RL Baselines3 Zoo's settings for FetchReach.
steps: 20k
model: {hidden: [64, 64]}
algo: {gamma: 0.95}
optimizer: {lr: 1e-3}
