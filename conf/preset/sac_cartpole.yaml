# Discrete SAC on CartPole.
steps: 50k
model: {hidden: [64, 64]}
algo: {batch_size: 128, n_step: 3, train_every: 64, gradient_steps: 32, tau: 0.02, temperature: 0.2}
optimizer: {lr: "linear:1e-3:0"}
