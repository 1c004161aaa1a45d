# ACKTR on Pendulum. With smaller batches, the noise in its steps often undoes a good policy.
steps: 1M
env: {num_envs: 64, normalize_obs: true, normalize_reward: true}
algo:
  gamma: 0.9
  gae_lambda: 0.95
  rollout_steps: 32
  normalize_advantages: true
  entropy_coef: 0.0
  critic_max_kl: 0.02
  damping: 0.01
optimizer: {lr: "linear:0.1:0"}
