# TRPO on MuJoCo tasks.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 1M
env: {num_envs: 2, normalize_obs: true, normalize_reward: true}
algo: {rollout_steps: 1024, cg_steps: 25, critic_epochs: 20}
