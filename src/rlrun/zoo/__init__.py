"""Turns an entry of an RL Baselines3 Zoo hyperparameter file into an experiment file."""
