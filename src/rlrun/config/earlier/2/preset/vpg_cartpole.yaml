# The vanilla policy gradient on CartPole.
steps: 100k
env: {num_envs: 8}
algo: {rollout_steps: 128}
optimizer: {lr: "linear:5e-3:0"}
