# PPO on the DeepMind Control Suite: the paper's settings, normalised and with ReLU, for a million steps of the simulator.
steps: 500k
env: {num_envs: 16, normalize_obs: true, normalize_reward: true}
model: {activation: relu}
algo: {rollout_steps: 128, log_std_init: -0.5}
optimizer: {lr: "linear:3e-4:0", eps: 1e-5}
