"""Envs whose scores show any change in how they are played."""

from typing import ClassVar

import numpy as np
from tiny_envs import Tiny, registered, vector


@registered
class PaysTheAction(Tiny):
    """Three lives of four steps, which all look alike. The reward is the action."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}

    def __init__(self, render_mode=None):
        super().__init__(continuous=True)
        self.render_mode = render_mode

    def observe(self):
        return vector(1 + self.t % 4)

    def info(self):
        return {"lives": 3 - self.t // 4}

    def play(self, action):
        return float(action[0]), self.t == 12, False

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


@registered
class Lottery(Tiny):
    """Five steps, with rewards from NumPy's global generator."""

    def play(self, action):
        return np.random.random(), self.t == 5, False
