# ACKTR on CartPole. With fewer steps, the rate has decayed before a policy that slipped can recover.
steps: 200k
env: {num_envs: 8, normalize_reward: true}
algo: {rollout_steps: 32, gae_lambda: 0.95, critic_max_kl: 0.02, entropy_coef: 0.0}
optimizer: {lr: "linear:0.25:0"}
