# ACKTR on CartPole.
steps: 100k
env: {num_envs: 8, normalize_reward: true}
algo: {entropy_coef: 0.0}
optimizer: {lr: "linear:0.25:0"}
