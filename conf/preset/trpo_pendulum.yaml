# TRPO on Pendulum.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 4, normalize_obs: true, normalize_reward: true}
algo: {gamma: 0.9, rollout_steps: 512, cg_steps: 15, critic_epochs: 15}
