"""Two small goal envs whose rewards are too sparse to learn from without hindsight."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Observation = dict[str, np.ndarray]


class BitFlip(gym.Env):
    """Turn one random string of bits into another, a flip at a time (Andrychowicz et al. 2017, section 3.1).

    Each step costs 1 unless it reaches the goal, which ends the episode. There are as many steps as bits.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, bits: int = 15, render_mode: str | None = None) -> None:
        if bits < 1:
            raise ValueError("bits must be at least 1")
        self.bits, self.render_mode = bits, render_mode
        self.observation_space = spaces.Dict(
            achieved_goal=spaces.MultiBinary(bits), desired_goal=spaces.MultiBinary(bits)
        )
        self.action_space = spaces.Discrete(bits)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self._state, self._goal = self.np_random.integers(2, size=(2, self.bits), dtype=np.int8)
        while np.array_equal(self._state, self._goal):
            self._goal = self.np_random.integers(2, size=self.bits, dtype=np.int8)
        self._steps = 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._state[action] ^= 1
        self._steps += 1
        reached = bool(self.compute_terminated(self._state, self._goal, {}))
        return self._observe(), reached - 1.0, reached, self._steps >= self.bits, {"is_success": reached}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def compute_terminated(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return np.all(achieved_goal == desired_goal, axis=-1)

    def render(self) -> np.ndarray:
        """The bits, above those of the goal."""
        cells = np.array([[(40, 40, 40), (70, 130, 220)], [(40, 40, 40), (120, 200, 120)]], np.uint8)
        return np.stack([cells[0, self._state], cells[1, self._goal]]).repeat(32, 0).repeat(32, 1)

    def _observe(self) -> Observation:
        return {"achieved_goal": self._state.copy(), "desired_goal": self._goal.copy()}


class Reach(gym.Env):
    """Push a mass to a random point of a cube, and hold it there. Each step away from the goal costs 1.

    observation    [3] the velocity, as a share of the greatest
    achieved_goal  [3] the position, in -1..1
    desired_goal   [3] the point to reach, within `tolerance`
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    TOP_SPEED, INERTIA, PIXELS = 0.2, 0.5, 160

    def __init__(self, tolerance: float = 0.1, render_mode: str | None = None) -> None:
        self.tolerance, self.render_mode = tolerance, render_mode
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({key: spaces.Box(-1, 1, (3,)) for key in keys})
        self.action_space = spaces.Box(-1, 1, (3,))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self._position, self._goal = self.np_random.uniform(-0.8, 0.8, (2, 3)).astype(np.float32)
        self._velocity = np.zeros(3, np.float32)
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._velocity += (1 - self.INERTIA) * (np.clip(action, -1, 1) - self._velocity)
        self._position = np.clip(self._position + self.TOP_SPEED * self._velocity, -1, 1)
        reward = float(self.compute_reward(self._position, self._goal, {}))
        return self._observe(), reward, False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < self.tolerance) - 1.0

    def render(self) -> np.ndarray:
        """The cube from above and from the side."""
        y, x = np.mgrid[1 : -1 : self.PIXELS * 1j, -1 : 1 : self.PIXELS * 1j]
        views = np.full((2, self.PIXELS, self.PIXELS, 3), [[[[245]]], [[[225]]]], np.uint8)
        discs = (self._goal, self.tolerance, (120, 200, 120)), (self._position, 0.04, (70, 130, 220))
        for view, axis in zip(views, (1, 2), strict=True):
            for centre, radius, colour in discs:
                view[np.hypot(x - centre[0], y - centre[axis]) < radius] = colour
        return np.concatenate(views, axis=1)

    def _observe(self) -> Observation:
        parts = {"observation": self._velocity, "achieved_goal": self._position, "desired_goal": self._goal}
        return {key: part.copy() for key, part in parts.items()}


gym.register("BitFlip-v0", entry_point=f"{__name__}:BitFlip")
gym.register("Reach-v0", entry_point=f"{__name__}:Reach", max_episode_steps=50)
