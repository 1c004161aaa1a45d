"""Envs such as users bring: with odd spaces, masks, pictures and mistakes. Name one as `own_envs:Masked-v0`."""

import copy

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from tiny_envs import Tiny, registered, vector


class Sampled(gym.Env):
    """Shows random members of any space for 6 steps, and fails on an action that is not in its own."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = copy.deepcopy(observation_space), action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        self.t += 1
        return self.observation_space.sample(), self.np_random.random(), self.t == 6, False, {}


def with_spaces(observation_space, action_space):
    """The override that names a `Sampled` env, in this process."""
    gym.registry.pop("Sampled-v0", None)
    gym.register("Sampled-v0", entry_point=lambda: Sampled(observation_space, action_space))
    return "env=own_envs:Sampled-v0"


@registered
class Masked(Tiny):
    """Allows two of its six actions at each step, shown by nothing but the mask, and fails on any other."""

    def __init__(self):
        super().__init__()
        self.observation_space = Dict(time=self.observation_space, action_mask=MultiBinary(6))
        self.action_space = Discrete(6)

    def observe(self):
        self.mask = self.np_random.permutation(np.array([1, 1, 0, 0, 0, 0], np.int8))
        return {"time": vector(self.t / 8), "action_mask": self.mask}

    def play(self, action):
        assert self.mask[action], f"action {action} is masked"
        return action / 6, self.t == 8, False


@registered
class Pictures(Tiny):
    """The same random pictures, with the channels first or last. The reward is for naming the brighter half."""

    def __init__(self, channels_first=False, shape=(40, 64, 3)):
        super().__init__()
        self.shape, self.axes = shape, (2, 0, 1) if channels_first else (0, 1, 2)
        self.observation_space = Box(0, 255, [shape[axis] for axis in self.axes], np.uint8)

    def observe(self):
        self.picture = self.np_random.integers(256, size=self.shape, dtype=np.uint8)
        return self.picture.transpose(self.axes)

    def play(self, action):
        top, bottom = np.array_split(self.picture, 2)
        return float(action == (top.mean() < bottom.mean())), self.t == 4, False


@registered
class Lamp(Tiny):
    """Pays `pay` a step, and draws a red lamp that gets brighter, as `drawing` says."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, pay=1.0, drawing="bytes", breaks_at=None, render_mode=None):
        super().__init__()
        self.pay, self.drawing, self.breaks_at, self.render_mode = pay, drawing, breaks_at, render_mode

    def play(self, action):
        if self.t == self.breaks_at:
            raise RuntimeError("the bulb blew")
        return self.pay, self.t == 4, False

    def render(self):
        picture = np.full((201, 303, 3), (50 * self.t, 0, 0), np.uint8)  # H.264 takes no odd side
        return {"bytes": picture, "floats": picture[:10, :10] / 255, "nothing": None}[self.drawing]


@registered
class Careless(Tiny):
    """Episodes of 10 steps, with one of the mistakes that `rlrun check` looks for."""

    def __init__(self, mistake=None):
        super().__init__()
        self.mistake, self.episodes = mistake, 0
        self.observation_space = Box(0, 0.1 if mistake == "bounds" else 1e4, (1,), np.float32)

    def begin(self):
        self.episodes += 1

    def observe(self):
        if self.mistake == "shape" and self.t == 3:
            return vector(0, 0)
        if self.mistake == "memory":
            return vector(self.t / 10 + self.episodes / 1000)
        return vector(self.np_random.random() * (5000 if self.mistake == "large_observations" else 1))

    def play(self, action):
        if self.mistake == "prints":
            print("stepping")
        return action * {"large_rewards": 1e4, "no_rewards": 0.0}.get(self.mistake, 1.0), self.t == 10, False

    def step(self, action):
        answer = super().step(action)
        return answer[:4] if self.mistake == "four_values" else answer
