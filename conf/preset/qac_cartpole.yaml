# The Q actor-critic on CartPole.
steps: 50k
model: {hidden: [64, 64]}
algo: {n_step: 3, train_every: 64, gradient_steps: 32, tau: 0.02, entropy_coef: 0.05}
optimizer:
  lr: linear:1e-3:0
  actor: {lr: "linear:3e-4:0"}
