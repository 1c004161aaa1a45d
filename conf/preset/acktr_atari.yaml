# ACKTR on Atari games, after the paper.
steps: 10M
env: {num_envs: 32}
algo: {damping: 0.01, shared: true}
optimizer: {lr: "linear:0.25:0"}
