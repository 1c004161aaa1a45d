# PPO on MuJoCo tasks: the paper's settings, with normalisation, ReLU and less starting noise. Chosen on Hopper.
steps: 1M
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
model: {activation: relu}
algo: {rollout_steps: 256, log_std_init: -0.5}
optimizer: {lr: "linear:3e-4:0", eps: 1e-5}
