# ACKTR on Pendulum.
steps: 300k
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
algo:
  gamma: 0.9
  gae_lambda: 0.95
  rollout_steps: 32
  normalize_advantages: true
  entropy_coef: 0.0
  critic_max_kl: 0.02
  damping: 0.01
optimizer: {lr: "linear:0.25:0"}
