# PPO on MiniGrid: short rollouts of many envs, and an entropy bonus for the sparse reward. Chosen on DoorKey-5x5.
steps: 100k
env: {num_envs: 16}
model: {convs: [[16, 2, 1], [32, 2, 1]], hidden: [64]}
algo: {shared: true, rollout_steps: 128, batch_size: 256, epochs: 4, entropy_coef: 0.01}
optimizer: {lr: "linear:1e-3:0", eps: 1e-5}
eval: {greedy: false}  # The view is partial, so a greedy policy can circle for ever.
