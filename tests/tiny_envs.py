"""Tiny envs with known answers. Name one as `env.id=tiny_envs:Counter-v0`."""

import os
import time

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


def registered(cls):
    gym.register(f"{cls.__name__}-v0", entry_point=cls)
    return cls


def vector(*values):
    return np.array(values, np.float32)


class Tiny(gym.Env):
    """Counts an episode's steps in `t`. Subclasses give `observe`, and `play` for reward and flags."""

    def __init__(self, size=1, continuous=False):
        self.observation_space = Box(-np.inf, np.inf, (size,), np.float32)
        self.action_space = Box(-1, 1, (1,), np.float32) if continuous else Discrete(2)
        self.t = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.begin()
        return self.observe(), self.info()

    def step(self, action):
        self.t += 1
        reward, terminated, truncated = self.play(action)
        return self.observe(), reward, terminated, truncated, self.info()

    def begin(self):
        pass

    def observe(self):
        return vector(self.t)

    def info(self):
        return {}


@registered
class Constant(Tiny):
    """Reward 1, truncated after `length` steps: the value is 1 / (1 - gamma). `terminate` sets both flags."""

    def __init__(self, length=5, terminate=False, continuous=False, unbounded=False):
        super().__init__(continuous=continuous)
        self.length, self.terminate = length, terminate
        if unbounded:
            self.action_space = Box(-np.inf, np.inf, (1,), np.float32)

    def observe(self):
        return vector(1)

    def play(self, action):
        over = self.t >= self.length
        return 1.0, over and self.terminate, over


@registered
class Counter(Tiny):
    """Shows 0, 1, 2, 3 with reward 1, and terminates on step 3. It reuses its observation's buffer."""

    def __init__(self, length=3, continuous=False):
        super().__init__(continuous=continuous)
        self.length, self.buffer = length, vector(0)

    def observe(self):
        self.buffer[0] = self.t
        return self.buffer

    def play(self, action):
        return 1.0, self.t >= self.length, False


@registered
class Lives(Tiny):
    """Three lives of two steps each, with one reward of 7 a life: a game scores 21 in 6 steps."""

    def info(self):
        return {"lives": 3 - self.t // 2}

    def play(self, action):
        return 7.0 * (self.t % 2), self.t == 6, False


@registered
class Bandit(Tiny):
    """One step. The observation shows which of two actions pays 1: as a one-hot, or as an image's lit half.

    With `continuous` it shows a target, -0.5 or 0.5, and the reward is minus the squared distance to it.
    """

    def __init__(self, continuous=False, image=False):
        super().__init__(size=2, continuous=continuous)
        self.continuous, self.image = continuous, image
        if image:
            self.observation_space = Box(0, 255, (36, 36, 1), np.uint8)

    def begin(self):
        self.answer = int(self.np_random.integers(2))

    def observe(self):
        if not self.image:
            return np.eye(2, dtype=np.float32)[self.answer]
        picture = np.zeros((36, 36, 1), np.uint8)
        picture[:, 18 * self.answer : 18 * (self.answer + 1)] = 255
        return picture

    def play(self, action):
        if self.continuous:
            return -(float(action[0] - (self.answer - 0.5)) ** 2), True, False
        return float(action == self.answer), True, False

    def info(self):
        return {"answer": self.answer}


@registered
class Recall(Tiny):
    """Shows a bit as -1 or 1, and asks for it `delay` steps later. A policy without memory scores 0.5."""

    def __init__(self, delay=3):
        super().__init__(size=2)
        self.delay = delay

    def begin(self):
        self.bit, self.right = int(self.np_random.integers(2)), False

    def observe(self):
        return vector(2 * self.bit - 1 if self.t == 0 else 0, self.t == self.delay)

    def play(self, action):
        over = self.t > self.delay
        self.right = bool(over and action == self.bit)
        return float(self.right), over, False

    def info(self):
        return {"is_success": self.right}


@registered
class NumberedFrames(Tiny):
    """Every pixel holds the frame's number, 1 to 255 and round again, counted across episodes."""

    def __init__(self, length=5, size=16):
        super().__init__()
        self.observation_space = Box(0, 255, (size, size), np.uint8)
        self.length, self.number = length, 0

    def observe(self):
        self.number = self.number % 255 + 1
        return np.full(self.observation_space.shape, self.number, np.uint8)

    def play(self, action):
        return 1.0, False, self.t >= self.length


@registered
class Ragged(Tiny):
    """Episodes of 1 to 200 steps, as the seed has it. Each step pays 1 for repeating the bit shown."""

    def __init__(self):
        super().__init__(size=2)

    def begin(self):
        self.length, self.bit = int(self.np_random.integers(1, 201)), int(self.np_random.integers(2))

    def observe(self):
        return vector(2 * self.bit - 1, self.t / 200)

    def play(self, action):
        reward = float(action == self.bit)
        self.bit = int(self.np_random.integers(2))
        return reward, self.t >= self.length, False


@registered
class Endless(Tiny):
    """Reward 1, for ever."""

    def observe(self):
        return vector(self.t % 10)

    def play(self, action):
        return 1.0, False, False


@registered
class Faulty(Tiny):
    """Episodes of 10 steps. On this instance's step number `at`, over all its episodes, `fault` strikes."""

    def __init__(self, at=50, fault="raise", continuous=False):
        assert fault in ("nan_reward", "inf_reward", "nan_obs", "inf_obs", "raise", "exit", "hang")
        super().__init__(continuous=continuous)
        self.at, self.fault, self.total = at, fault, 0

    def step(self, action):
        self.total += 1
        obs, reward, *rest = super().step(action)
        match self.fault if self.total == self.at else None:
            case "nan_reward" | "inf_reward":
                reward = float(self.fault[:3])
            case "nan_obs" | "inf_obs":
                obs = vector(float(self.fault[:3]))
            case "raise":
                raise RuntimeError("the gearbox fell out")
            case "exit":
                os._exit(3)
            case "hang":
                time.sleep(3600)
        return obs, reward, *rest

    def play(self, action):
        return 1.0, self.t >= 10, False


@registered
class Unrestorable(Tiny):
    """Its observations come from a generator that no seed reaches."""

    def observe(self):
        return vector(np.random.default_rng().random())

    def play(self, action):
        return 1.0, self.t >= 10, False


@registered
class Strict(Tiny):
    """Fails on any action that is not a member of its oddly bounded float64 Box."""

    def __init__(self):
        super().__init__()
        self.action_space = Box(np.array([0.1, -7.3]), np.array([0.3, 1e-3]), dtype=np.float64)

    def play(self, action):
        assert action.dtype == np.float64 and self.action_space.contains(action), action
        return float(action.sum()), False, self.t >= 10


@registered
class Dot(Tiny):
    """The action moves a red square over a 6x6 board. Reaching the green one pays 1; each other step costs 0.1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
    GOAL = (2, 3)

    def __init__(self, continuous=False, render_mode=None):
        super().__init__(size=2)
        self.action_space = Box(-1, 1, (2,), np.float32) if continuous else Discrete(4)
        self.render_mode = render_mode

    def begin(self):
        self.place = np.array(self.GOAL)
        while tuple(self.place) == self.GOAL:
            self.place = self.np_random.integers(6, size=2)

    def observe(self):
        return vector(*self.place)

    def play(self, action):
        move = np.rint(action).astype(int) if np.ndim(action) else self.MOVES[action]
        self.place = np.clip(self.place + move, 0, 5)
        arrived = tuple(self.place) == self.GOAL
        return 1.0 if arrived else -0.1, arrived, self.t >= 20

    def info(self):
        return {"is_success": tuple(self.place) == self.GOAL}

    def render(self):
        board = np.zeros((6, 6, 3), np.uint8)
        board[(*self.GOAL, 1)] = board[(*self.place, 0)] = 255
        return board.repeat(4, 0).repeat(4, 1)


class NeverUp(gym.ObservationWrapper):
    """Masks the dot's first action, and fails if it is taken."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Dict(place=env.observation_space, action_mask=gym.spaces.MultiBinary(4))

    def observation(self, place):
        return {"place": place, "action_mask": np.array([0, 1, 1, 1], np.int8)}

    def step(self, action):
        assert action != 0
        return super().step(action)


def scaled_cartpole():
    """CartPole with observations times 100 plus 1000: hard to learn without normalisation."""
    space = Box(-np.inf, np.inf, (4,), np.float32)
    return gym.wrappers.TransformObservation(gym.make("CartPole-v1").unwrapped, lambda x: x * 100 + 1000, space)


gym.register("ScaledCartPole-v0", entry_point=scaled_cartpole, max_episode_steps=500)
