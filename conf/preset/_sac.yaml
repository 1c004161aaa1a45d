# SAC's general defaults, for a run that has no preset.
env: {normalize_obs: true, normalize_reward: unclipped}
algo: {temperature: 0.1}
optimizer: {lr: 1e-3}
