# TRPO on Acrobot.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 4, normalize_obs: true, normalize_reward: true}
algo: {rollout_steps: 512, cg_steps: 15}
