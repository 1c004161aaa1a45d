"""An example env: steer a robot down a warehouse aisle, past pallets that show only in its costmap.

Lengths are in metres and angles in radians. The aisle runs along x, with its centre line at y = 0.
"""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LENGTH, HALF_WIDTH = 8.0, 1.5
ROBOT_RADIUS, PALLET_RADIUS, GOAL_RADIUS = 0.2, 0.4, 0.6
LONGEST_STRIDE, SHARPEST_TURN = 0.3, 0.4  # in one step

CELLS, CELL_SIZE = 133, 0.03
INFLATION = 0.5  # the clearance at which a cell's cost has faded to 0

ARRIVAL_REWARD, CRASH_REWARD, STEP_REWARD = 5.0, -5.0, -0.02

_PIXELS_PER_METRE = 64


class Navigation(gym.Env):
    """A robot in an aisle. The reward is the distance gained on the goal; reaching it or crashing ends the episode.

    costmap   [133, 133, 1] bytes around the robot, which faces up: 255 where it would crash
    goal      [2] how far ahead and how far to the left the goal lies, in aisle lengths
    action    [2] the stride, and the turn to the left
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(self, pallets: int = 2, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = spaces.Dict(
            costmap=spaces.Box(0, 255, (CELLS, CELLS, 1), np.uint8), goal=spaces.Box(-np.inf, np.inf, (2,))
        )
        self.action_space = spaces.Box(
            np.array([0, -SHARPEST_TURN], np.float32), np.array([LONGEST_STRIDE, SHARPEST_TURN], np.float32)
        )
        self._pallet_xs = np.linspace(0, LENGTH, pallets + 2)[1:-1].tolist()
        offsets = CELL_SIZE * (CELLS // 2 - np.arange(CELLS, dtype=np.float32))
        self._cells_ahead, self._cells_left = offsets[:, None], offsets[None, :]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        uniform = self.np_random.uniform
        self._x, self._y, self._heading = 0.0, uniform(-0.5, 0.5), uniform(-0.3, 0.3)
        self._goal = (LENGTH, uniform(-0.5, 0.5))
        self._pallets = [(x + uniform(-0.3, 0.3), uniform(-0.7, 0.7)) for x in self._pallet_xs]
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        stride, turn = map(float, action)
        distance_before = math.dist((self._x, self._y), self._goal)
        self._heading += turn
        self._x += stride * math.cos(self._heading)
        self._y += stride * math.sin(self._heading)

        distance = math.dist((self._x, self._y), self._goal)
        crashed = bool(self._clearance(self._x, self._y) < ROBOT_RADIUS)
        arrived = not crashed and distance < GOAL_RADIUS
        reward = distance_before - distance + STEP_REWARD + ARRIVAL_REWARD * arrived + CRASH_REWARD * crashed
        return self._observe(), reward, arrived or crashed, False, {"is_success": arrived, "crashed": crashed}

    def render(self) -> Any:
        """The aisle from above."""
        x = np.arange(-1, LENGTH + 1, 1 / _PIXELS_PER_METRE)[None, :]
        y = np.arange(2, -2, -1 / _PIXELS_PER_METRE)[:, None]
        picture = np.full((y.size, x.size, 3), 240, np.uint8)
        picture[self._clearance(x, y) < 0] = (90, 80, 70)
        picture[np.hypot(x - self._goal[0], y - self._goal[1]) < GOAL_RADIUS] = (120, 200, 120)
        picture[np.hypot(x - self._x, y - self._y) < ROBOT_RADIUS] = (30, 90, 200)
        return picture

    def _clearance(self, x: Any, y: Any) -> Any:
        """The distance from a point, or from each of many, to the nearest shelf or pallet."""
        clearance = HALF_WIDTH - abs(y)
        for pallet_x, pallet_y in self._pallets:
            clearance = np.minimum(clearance, np.sqrt((x - pallet_x) ** 2 + (y - pallet_y) ** 2) - PALLET_RADIUS)
        return clearance

    def _observe(self) -> dict[str, np.ndarray]:
        cos, sin = math.cos(self._heading), math.sin(self._heading)
        x = self._x + cos * self._cells_ahead - sin * self._cells_left
        y = self._y + sin * self._cells_ahead + cos * self._cells_left
        cost = np.clip(1 - (self._clearance(x, y) - ROBOT_RADIUS) / INFLATION, 0, 1)
        dx, dy = (self._goal[0] - self._x) / LENGTH, (self._goal[1] - self._y) / LENGTH
        return {
            "costmap": (255 * cost).astype(np.uint8)[..., None],
            "goal": np.array([cos * dx + sin * dy, cos * dy - sin * dx], np.float32),
        }


gym.register("Navigation-v0", entry_point=f"{__name__}:Navigation", max_episode_steps=100)
