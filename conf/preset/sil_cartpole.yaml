# Self-imitation on CartPole.
steps: 150k
env: {num_envs: 8}
algo: {imitation_updates: 1, batch_size: 64, imitation_clip: 1}
optimizer: {lr: "linear:1e-3:0"}
