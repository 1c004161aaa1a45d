# DQN's general defaults, for a run that has no preset.
env: {normalize_obs: true, normalize_reward: unclipped}
algo: {double: true, loss: squared, target_every: 100, epsilon: "linear:1:0.05:0.3"}
optimizer: {lr: "linear:4e-4:0"}
