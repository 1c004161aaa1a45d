# DQN on LunarLander.
steps: 300k
env: {num_envs: 4}
model: {hidden: [128, 128]}
replay: {capacity: 100k}
algo:
  gamma: 0.995
  double: true
  dueling: true
  n_step: 3
  batch_size: 128
  train_every: 4
  target_every: 500
  epsilon: linear:1:0.02:0.15
optimizer: {lr: "linear:1e-3:0"}
