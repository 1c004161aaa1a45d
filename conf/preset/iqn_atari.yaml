# IQN on Atari games.
# The settings of Dopamine's IQN agent (Google, Apache licence).
steps: 10M
model: {hidden: []}
algo:
  head_hidden: [512]
  quantiles: 64
  target_quantiles: 64
  n_step: 3
  batch_size: 32
  random_steps: 20k
  learning_starts: 20k
  target_every: 8000
  epsilon: linear:1:0.01:0.025
optimizer: {lr: 5e-5, eps: 3.125e-4}
