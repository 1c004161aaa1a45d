# Discrete SAC on CartPole.
steps: 50k
env: {normalize_obs: true}
model: {hidden: [64, 64]}
algo: {batch_size: 64, train_every: 64, gradient_steps: 32, tau: 0.1, temperature: 0.2}
optimizer: {lr: "linear:2e-3:0"}
