# TQC on Pendulum.
steps: 20k
model: {hidden: [64, 64]}
algo: {gamma: 0.98, batch_size: 128, tau: 0.01}
optimizer: {lr: 1e-3}
