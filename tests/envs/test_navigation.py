import math

import gymnasium as gym
import numpy as np
import pytest
from commands import series

from rlrun.envs.navigation import CELL_SIZE, CELLS, LONGEST_STRIDE, SHARPEST_TURN


def success_rate(policy, episodes=100, **kwargs):
    env, arrivals = gym.make("Navigation-v0", **kwargs), 0
    for seed in range(episodes):
        obs, over = env.reset(seed=seed)[0], False
        while not over:
            obs, _, terminated, truncated, info = env.step(policy(obs))
            over = terminated or truncated
        arrivals += info["is_success"]
    return arrivals / episodes


def head_for_the_goal(obs):
    ahead, left = obs["goal"]
    return LONGEST_STRIDE, np.clip(math.atan2(left, ahead), -SHARPEST_TURN, SHARPEST_TURN)


def test_the_goal_vector_leads_down_an_empty_aisle_but_into_pallets():
    assert success_rate(head_for_the_goal, episodes=10, pallets=0) == 1
    assert success_rate(head_for_the_goal, episodes=40) < 0.25


def test_the_costmap_is_full_just_where_the_next_step_would_crash():
    env, rng, crashes = gym.make("Navigation-v0"), np.random.default_rng(0), 0
    obs, _ = env.reset(seed=0)
    for _ in range(500):
        ahead, left = int(rng.integers(6, 10)), int(rng.integers(-2, 3))  # in cells
        cost = obs["costmap"][CELLS // 2 - ahead, CELLS // 2 - left, 0]
        obs, _, over, _, info = env.step((CELL_SIZE * math.hypot(ahead, left), math.atan2(left, ahead)))
        assert info["crashed"] == (cost == 255)
        crashes += info["crashed"]
        obs = env.reset()[0] if over else obs
    assert crashes > 10


@pytest.mark.slow
def test_the_experiment_learns_to_steer_around_pallets(train):
    run = train("experiment=navigation_ppo stop.steps=12k eval.episodes=30")
    (arrived,) = series(run.run_dir, "eval/success_rate").values()
    assert arrived > 0.5  # twice the bound on a robot that heads straight for the goal
