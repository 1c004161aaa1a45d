# CrossQ on Pendulum.
steps: 20k
model: {hidden: [64, 64]}
algo: {gamma: 0.98, batch_size: 128, policy_delay: 2}
