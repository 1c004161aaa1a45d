# ACKTR on Acrobot.
steps: 100k
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
algo: {gae_lambda: 0.95, normalize_advantages: true, critic_max_kl: 0.02, damping: 0.01}
optimizer: {lr: "linear:0.25:0"}
