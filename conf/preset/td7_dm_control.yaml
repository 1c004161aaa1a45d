# TD7 on the DeepMind Control Suite, for a million steps of the simulator.
steps: 500k
algo: {random_steps: 2500, learning_starts: 2500}
