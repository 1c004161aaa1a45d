# The Q actor-critic on CartPole. The actor learns slowly, so that it does not converge before the critic is accurate.
steps: 50k
env: {normalize_obs: true}
model:
  hidden: [64, 64]
  critic: {layer_norm: true}  # without it, Q can grow to twice the greatest possible return
algo: {gamma: 0.995, n_step: 3, batch_size: 64, train_every: 64, gradient_steps: 32, tau: 0.1, entropy_coef: 0.2}
optimizer:
  lr: linear:3e-3:0
  actor: {lr: "linear:3e-4:0"}
