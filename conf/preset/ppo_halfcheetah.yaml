# PPO on HalfCheetah. The short horizon and the small starting noise are from RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
algo: {gamma: 0.98, gae_lambda: 0.92, rollout_steps: 256, batch_size: 128, log_std_init: -1}
optimizer: {lr: "linear:3e-4:0", eps: 1e-5}
