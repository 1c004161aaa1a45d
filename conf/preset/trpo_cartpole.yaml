# TRPO on CartPole.
# Starts from the settings of RL Baselines3 Zoo (DLR-RM, MIT licence).
steps: 100k
env: {num_envs: 8}
algo: {rollout_steps: 128, gae_lambda: 0.98, cg_steps: 15, damping: 0.001, batch_size: 512, critic_epochs: 20}
