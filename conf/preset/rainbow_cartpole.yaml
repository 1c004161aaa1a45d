# Rainbow on CartPole, whose discounted returns lie between 0 and 100.
steps: 50k
env: {normalize_obs: true}
model: {hidden: [64]}
algo:
  head_hidden: [64]
  atoms: 51
  v_min: 0
  n_step: 20
  random_steps: 5k  # With its noise alone, it often settles for drifting off the track.
  train_every: 64
  gradient_steps: 16
  target_every: 128
optimizer: {lr: "linear:1e-3:0"}
