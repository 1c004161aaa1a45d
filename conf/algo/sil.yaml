# @package _global_
# Self-imitation: A2C that also replays its better-than-expected episodes. Any action space; can be recurrent.
defaults:
  - _a2c
  - override /optimizer: rmsprop
  - override /replay: prioritized
algo:
  name: sil
  sequence_steps: 5  # recurrent models: the most steps that a gradient flows back through, also in replay
  imitation_updates: 4  # after each A2C update
  batch_size: 512  # replayed steps in each
  imitation_coef: 1.0  # weight of the whole imitation loss
  imitation_value_coef: 0.01  # the paper's beta: weight of its value term
  imitation_clip: null  # caps how much better than expected a return counts as; the authors' code uses 1
optimizer:
  max_grad_norm: 0.5
replay:
  capacity: 100k
  beta: 0.1
