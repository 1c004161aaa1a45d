"""An env with mixed actions: which tool to use, and how hard to strike with it.

rlrun algo=ppo env._target_=my_workshop.Workshop env.num_envs=8 algo.rollout_steps=64 steps=50k
"""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Workshop(gym.Env):
    """Ten pieces come by. Each pays 1 if both the tool and the force suit it, and else nothing."""

    def __init__(self):
        self.observation_space = Dict(material=Discrete(3), thickness=Box(-1, 1, (1,)))
        self.action_space = Dict(force=Box(0, 10, (1,)), tool=Discrete(3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pieces_left = 10
        return self.next_piece(), {}

    def step(self, action):
        force_needed = (3, 7, 5)[self.material] + (2, -2, 4)[self.material] * self.thickness[0]
        is_right = action["tool"] == self.material and abs(action["force"][0] - force_needed) < 1
        self.pieces_left -= 1
        return self.next_piece(), float(is_right), self.pieces_left == 0, False, {}

    def action_masks(self):
        """One of the two tools that do not suit this piece is away."""
        return {"tool": np.arange(3) != self.tool_away}

    def next_piece(self):
        self.material = self.np_random.integers(3)
        self.thickness = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        self.tool_away = (self.material + self.np_random.integers(1, 3)) % 3
        return {"material": self.material, "thickness": self.thickness}
