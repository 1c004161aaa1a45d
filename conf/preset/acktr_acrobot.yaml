# ACKTR on Acrobot. With normalised observations or rewards, several seeds in 20 end without a swing-up.
steps: 100k
env: {num_envs: 32}
algo: {gae_lambda: 0.95, normalize_advantages: true, critic_max_kl: 0.1, damping: 0.01}
optimizer: {lr: "linear:0.25:0"}
