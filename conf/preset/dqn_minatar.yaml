# DQN on MinAtar games: the settings of the MinAtar paper (Young and Tian 2019), with Adam in place of RMSprop.
steps: 5M
model: {hidden: [128]}
replay: {capacity: 100k}
algo:
  batch_size: 32
  random_steps: 5k
  learning_starts: 5k
  train_every: 1
  target_every: 1000
  epsilon: linear:1:0.1:0.02
optimizer: {lr: 2.5e-4}
