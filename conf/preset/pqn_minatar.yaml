# PQN on MinAtar games, with the settings of its paper.
steps: 10M
env: {num_envs: 128}
model: {hidden: [128]}
algo: {rollout_steps: 32, epochs: 2, epsilon: "linear:1:0.05:0.1"}
optimizer: {lr: "linear:5e-4:0"}
