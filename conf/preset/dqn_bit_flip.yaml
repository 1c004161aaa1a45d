# DQN on bit flipping, which needs replay=hindsight. The network is that of Andrychowicz et al. 2017.
steps: 50k
model: {hidden: [256]}
algo: {gamma: 0.9, batch_size: 128, train_every: 8, target_every: 500, tau: 1, epsilon: 0.2}
optimizer: {lr: 1e-3}
