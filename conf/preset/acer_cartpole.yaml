# ACER on CartPole.
steps: 100k
env: {num_envs: 8, normalize_reward: true}
algo: {learning_starts: 1000}
optimizer: {lr: "linear:7e-4:0"}
