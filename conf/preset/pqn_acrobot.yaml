# PQN on Acrobot.
# Starts from the settings of CleanRL (MIT licence).
steps: 500k
env: {num_envs: 16}
model: {hidden: [120, 84]}
algo: {rollout_steps: 32, epsilon: "linear:1:0.05:0.5"}
optimizer: {lr: "linear:5e-4:0"}
