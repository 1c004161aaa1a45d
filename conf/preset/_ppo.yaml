# PPO's general defaults, for a run that has no preset.
env: {normalize_obs: true, normalize_reward: unclipped}
algo: {rollout_steps: auto, epochs: auto}
optimizer: {lr: "linear:5e-4:0", eps: 1e-5}
