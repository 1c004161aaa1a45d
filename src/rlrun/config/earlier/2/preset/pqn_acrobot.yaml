# PQN on Acrobot.
# Starts from the settings of CleanRL (MIT licence).
steps: 500k
env: {num_envs: 4}
model: {hidden: [120, 84]}
algo: {epsilon: "linear:1:0.05:0.5"}
