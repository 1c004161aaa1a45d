# PPO on MuJoCo tasks: the paper's settings, with normalisation.
steps: 1M
env: {normalize_obs: true, normalize_reward: true}
optimizer: {lr: "linear:3e-4:0", eps: 1e-5}
