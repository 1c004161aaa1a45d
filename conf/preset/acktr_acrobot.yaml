# ACKTR on Acrobot.
steps: 150k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
algo: {entropy_coef: 0.0}
optimizer: {lr: "linear:0.25:0"}
