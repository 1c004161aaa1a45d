"""Trains Stable-Baselines3 with its default settings, for defaults_suite.py. Runs in the peers' venv.

Usage: python defaults_peer.py ALGO ENV STEPS SEED...      prints a line of JSON for each seed
"""

import json
import sys
import time

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from defaults_envs import EPISODES
from minatar.gym import register_envs
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

_SMALLEST_FOR_ITS_CNN = 36


def policy_for(space: gym.Space) -> str:
    if isinstance(space, gym.spaces.Dict):
        return "MultiInputPolicy"
    return "CnnPolicy" if len(space.shape) == 3 and space.shape[0] >= _SMALLEST_FOR_ITS_CNN else "MlpPolicy"


def train(algo: str, env_id: str, steps: int, seed: int) -> dict:
    """The last policy's greedy return, and each training episode's last step and return."""
    env, evaluation = Monitor(gym.make(env_id)), Monitor(gym.make(env_id))
    learner = getattr(stable_baselines3, algo.upper())(policy_for(env.observation_space), env, seed=seed, device="cpu")
    start = time.process_time()
    learner.learn(steps)
    evaluation.reset(seed=seed + 10_000)
    score, _ = evaluate_policy(learner, evaluation, EPISODES)
    ends = np.cumsum(env.get_episode_lengths()).tolist()
    curve = list(zip(ends, map(float, env.get_episode_rewards()), strict=True))
    return {"score": float(score), "curve": curve, "seconds": time.process_time() - start}


if __name__ == "__main__":
    torch.set_num_threads(1)
    register_envs()
    algo, env_id, steps, *seeds = sys.argv[1:]
    for seed in seeds:
        print(json.dumps(train(algo, env_id, int(steps), int(seed))), flush=True)
