# ACER on Acrobot.
steps: 100k
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
algo: {learning_starts: 1000, entropy_coef: 0.0}
optimizer: {lr: "linear:7e-4:0"}
