# REINFORCE on CartPole.
steps: 150k
env: {num_envs: 4}
optimizer: {lr: "linear:3e-3:0"}
