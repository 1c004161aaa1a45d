# PPO on MuJoCo tasks: the paper's settings, with normalisation, ReLU and larger batches. Chosen on Hopper and Walker2d.
# The entropy bonus and the long horizon are there to keep it from settling for a lunge and a fall.
steps: 1M
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
model: {activation: relu}
algo: {gamma: 0.995, rollout_steps: 512, batch_size: 256, log_std_init: -0.5, entropy_coef: 0.003}
optimizer: {lr: "linear:6e-4:0", eps: 1e-5}
