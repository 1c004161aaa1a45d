# SAC on the DeepMind Control Suite, for a million steps of the simulator. Rewards are at most 1, hence the temperature.
steps: 500k
algo: {random_steps: 2500, learning_starts: 2500, temperature: 0.1}
optimizer: {lr: 1e-3}
