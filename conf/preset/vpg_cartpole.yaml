# The vanilla policy gradient on CartPole.
steps: 100k
env: {num_envs: 8, normalize_obs: true, normalize_reward: true}
algo: {rollout_steps: 64}
optimizer: {lr: "linear:5e-3:0"}
