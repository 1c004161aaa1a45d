# PQN on CartPole.
# Starts from the settings of CleanRL (MIT licence).
steps: 500k
env: {num_envs: 4, normalize_obs: true}
model: {hidden: [120, 84]}
algo: {epsilon: "linear:1:0.2:0.3"}
