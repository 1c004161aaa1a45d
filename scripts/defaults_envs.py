"""The envs on which docs/defaults.md tries the default settings. Both rlrun's venv and the peers' import this."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation, TransformReward

Step = tuple[Any, float, bool, bool, dict]


class Signpost(gym.Env):
    """A 45x61 picture has a patch on its left or its right, and a number says whether to go toward it or away."""

    observation_space = spaces.Dict(
        {"picture": spaces.Box(0, 255, (45, 61, 3), np.uint8), "number": spaces.Box(-1, 1, (1,), np.float32)}
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.steps = 0
        return self._next_sign(), {}

    def step(self, action: int) -> Step:
        self.steps += 1
        reward = float(action == self.answer)
        return self._next_sign(), reward, self.steps == 8, False, {}

    def _next_sign(self) -> dict[str, np.ndarray]:
        side, away, top, left = self.np_random.integers([2, 2, 33, 16])
        picture = self.np_random.integers(0, 40, (45, 61, 3), np.uint8)
        picture[top : top + 12, 33 * side + left : 33 * side + left + 12] = 255
        self.answer = side ^ away
        return {"picture": picture, "number": np.array([1 - 2 * away], np.float32)}


class Catch(gym.Env):
    """A ball falls down one of six columns of a 36x36 picture. The only reward is for being under it as it lands."""

    observation_space = spaces.Box(0, 255, (36, 36, 1), np.uint8)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.row, (self.column, self.paddle) = 0, self.np_random.integers(6, size=2)
        return self._picture(), {}

    def step(self, action: int) -> Step:
        self.row, self.paddle = self.row + 1, min(max(self.paddle + int(action) - 1, 0), 5)
        landed = self.row == 5
        return self._picture(), float(landed and self.paddle == self.column), landed, False, {}

    def _picture(self) -> np.ndarray:
        cells = np.zeros((6, 6, 1), np.uint8)
        cells[5, self.paddle], cells[self.row, self.column] = 128, 255
        return cells.repeat(6, axis=0).repeat(6, axis=1)


class Warehouse(gym.Env):
    """Order up to 600 units a day for a demand that swings over the month. Money and stock are in their own units."""

    observation_space = spaces.Dict(
        {
            "stock": spaces.Box(0, 2000, (1,), np.float32),
            "forecast": spaces.Box(0, 600, (2,), np.float32),  # of today's demand and tomorrow's
            "price": spaces.Box(0.002, 0.008, (1,), np.float32),  # thousands for a unit that is ordered today
        }
    )
    action_space = spaces.Box(0, 600, (1,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.day, self.stock = int(self.np_random.integers(30)), self.np_random.uniform(0, 400)
        return self._morning(), {}

    def step(self, action: np.ndarray) -> Step:
        order = float(action[0])
        sold = min(self.stock, self._forecast(self.day) * self.np_random.uniform(0.8, 1.2))
        self.day, self.stock = self.day + 1, min(self.stock - sold + order, 2000)
        profit = 12 * sold - 1000 * self.price * order - self.stock
        return self._morning(), profit, False, False, {}

    @staticmethod
    def _forecast(day: int) -> float:
        return 200 + 150 * np.sin(2 * np.pi * day / 30)

    def _morning(self) -> dict[str, np.ndarray]:
        self.price = self.np_random.uniform(0.002, 0.008)
        forecast = [self._forecast(self.day), self._forecast(self.day + 1)]
        parts = {"stock": [self.stock], "forecast": forecast, "price": [self.price]}
        return {key: np.array(value, np.float32) for key, value in parts.items()}


def pendulum_in_odd_units() -> gym.Env:
    """Pendulum, with its tip in millimetres from a far corner, its speed in thousands, and its reward in hundredths."""
    env = gym.make("Pendulum-v1", disable_env_checker=True)
    scale, offset = np.array([1000, 1000, 0.001], np.float32), np.array([5000, 5000, 0], np.float32)
    space = spaces.Box(env.observation_space.low * scale + offset, env.observation_space.high * scale + offset)
    return TransformReward(TransformObservation(env, lambda obs: obs * scale + offset, space), lambda r: 100 * r)


gym.register("Signpost-v0", Signpost)
gym.register("Catch-v0", Catch)
gym.register("Warehouse-v0", Warehouse, max_episode_steps=30)
gym.register("OddPendulum-v0", pendulum_in_odd_units)


@dataclass(frozen=True)
class Task:
    """An env, the steps that each algorithm gets on it, and the returns that count as 0 and as 1."""

    id: str
    about: str
    steps: dict[str, int]
    random: float  # the mean return of uniformly random actions
    good: float

    @property
    def name(self) -> str:
        return self.id.rpartition(":")[2].replace("/", "-")

    def normalized(self, score: float) -> float:
        return (score - self.random) / (self.good - self.random)


# PPO's budgets are whole numbers of 2,048 steps, so that neither library overshoots.
TUNING = [
    Task(
        "Acrobot-v1",
        "a vector; nothing to learn from until the first success",
        {"ppo": 40_960, "dqn": 40_000},
        -500,
        -80,
    ),
    Task("defaults_envs:Signpost-v0", "a 45x61 picture and a number", {"ppo": 16_384, "dqn": 8000}, 4, 8),
    Task("FrozenLake-v1", "a discrete state; one reward, and slippery", {"ppo": 30_720, "dqn": 30_000}, 0.014, 0.74),
    Task("MiniGrid-Empty-Random-6x6-v0", "a 7x7 grid of codes; one reward", {"ppo": 20_480, "dqn": 20_000}, 0.33, 0.96),
    Task(
        "defaults_envs:OddPendulum-v0", "entries from 0.001 to 6,000", {"ppo": 81_920, "sac": 6000}, -121_000, -15_000
    ),
    Task("Reacher-v5", "a vector; small dense rewards", {"ppo": 40_960, "sac": 6000}, -42, -4),
]
HELD_OUT = [
    Task("LunarLander-v3", "a vector; dense rewards and a large last one", {"ppo": 102_400, "dqn": 60_000}, -170, 250),
    Task("defaults_envs:Catch-v0", "a 36x36 picture; one reward", {"ppo": 12_288, "dqn": 10_000}, 0.17, 1),
    Task("Taxi-v4", "one of 500 states; penalties and one reward", {"ppo": 61_440, "dqn": 60_000}, -780, 8),
    Task("MinAtar/Breakout-v1", "a 10x10 grid of flags; sparse rewards", {"ppo": 40_960, "dqn": 40_000}, 0.4, 10),
    Task(
        "defaults_envs:Warehouse-v0",
        "a Dict with entries from 0.002 to 2,000",
        {"ppo": 40_960, "sac": 6000},
        -17_000,
        36_000,
    ),
    Task("InvertedDoublePendulum-v5", "a vector; a reward for each step alive", {"ppo": 40_960, "sac": 8000}, 50, 9350),
]
EPISODES = 30  # of the last policy's greedy evaluation
