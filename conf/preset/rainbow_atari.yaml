# Rainbow on Atari games.
# The settings of DQN Zoo (DeepMind, Apache licence).
steps: 10M
model: {hidden: []}
replay: {alpha: 0.5}
algo:
  head_hidden: [512]
  atoms: 51
  v_min: -10
  v_max: 10
  noisy_std: 0.1
  batch_size: 32
  learning_starts: 20k
  target_every: 8000
optimizer: {lr: 6.25e-5, eps: 1.5625e-4}
