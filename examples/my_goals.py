"""A goal env: walk to a cell of a large grid, with no hint of the way but arriving.

docs/goals.md trains on it with replay=hindsight.
"""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

SIZE = 20
MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


class Grid(gym.Env):
    def __init__(self):
        cell = Box(0, SIZE - 1, (2,), np.int64)
        self.observation_space = Dict(achieved_goal=cell, desired_goal=cell)
        self.action_space = Discrete(len(MOVES))

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return np.all(achieved_goal == desired_goal, axis=-1)

    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.goal = self.np_random.integers(SIZE, size=(2, 2))
        return self.observe(), {}

    def step(self, action):
        self.cell = np.clip(self.cell + MOVES[action], 0, SIZE - 1)
        arrived = bool(self.compute_terminated(self.cell, self.goal, {}))
        return self.observe(), arrived - 1.0, arrived, False, {"is_success": arrived}

    def observe(self):
        return {"achieved_goal": self.cell.copy(), "desired_goal": self.goal.copy()}
