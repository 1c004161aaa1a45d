# PPO on Box2D tasks: a long horizon, normalisation and a falling learning rate. Chosen on LunarLanderContinuous.
steps: 1M
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
algo: {gamma: 0.999, gae_lambda: 0.98, rollout_steps: 256, entropy_coef: 0.01}
optimizer: {lr: "linear:5e-4:0", eps: 1e-5}
