"""Tiny envs for the tests of recorded data, and a way to see what a run's replay holds."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from tiny_envs import Tiny, vector

import rlrun


class Ledger(Tiny):
    """Shows [a random name of the episode, the step, the last action], and pays the action, which is from 2 to 10.

    An episode with a name below 0.5 terminates at step 3, and any other is truncated at step 5.
    """

    def __init__(self, high=10):
        super().__init__(size=3)
        self.action_space = Box(2, high, (1,), np.float32)
        self.buffer = vector(0, 0, 0)

    def begin(self):
        self.name, self.last = self.np_random.random(), 0

    def observe(self):
        self.buffer[:] = self.name, self.t, self.last
        return self.buffer

    def play(self, action):
        self.last = float(action[0])
        return self.last, self.name < 0.5 and self.t == 3, self.t == 5


class Detour(Tiny):
    """Two steps. Going left at the first pays 1 at once, and going right pays 3 only at the second."""

    def __init__(self, continuous=False):
        super().__init__(size=2, continuous=continuous)

    def begin(self):
        self.right = 0.0

    def observe(self):
        return vector(self.t, self.right)

    def play(self, action):
        if self.t == 2:
            return 3 * self.right, True, False
        self.right = float(action[0] + 1) / 2 if np.ndim(action) else float(action)
        return 1 - self.right, False, False


# By name, so that Minari can keep their specs.
gym.register("Ledger-v0", entry_point="recorded_envs:Ledger")
gym.register("Detour-v0", entry_point="recorded_envs:Detour")


class KeepAlgorithm(rlrun.Callback):
    """Keeps the algorithm, and every transition that its replay holds before the first step."""

    def on_start(self, trainer):
        replay, KeepAlgorithm.algorithm = trainer.algorithm.replay, trainer.algorithm
        KeepAlgorithm.held = replay.transitions(replay.numbered(np.arange(len(replay))), 1)


KEEP = "callbacks=[recorded_envs.KeepAlgorithm]"
