# DQN on LunarLander. With half as many updates, of a network half as wide, some seeds hover for most of the run.
steps: 300k
env: {num_envs: 4}
replay: {capacity: 100k}
algo:
  double: true
  dueling: true
  n_step: 3
  train_every: 2
  target_every: 250
  epsilon: linear:1:0.02:0.2
optimizer: {lr: "linear:6e-4:0"}
