"""Envs as people really write them. Name one as `everyday_envs:Shared-v0`."""

import fcntl
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from tiny_envs import Tiny, registered, vector

DRAWN_ON_IMPORT = np.random.rand()


@registered
class Configured(Tiny):
    """Pays what it pops from `config`, or what the function `pay` makes of 2."""

    def __init__(self, config=None, pay=None):
        super().__init__()
        self.pay = pay(2) if pay else config.pop("pay", 1)

    def play(self, action):
        return self.pay, True, False


@registered
class Gambler(Tiny):
    """Draws from a global stream in its constructor, and at every step from `first_draw` on."""

    def __init__(self, stream="numpy", first_draw=0):
        super().__init__(size=2)
        self.draw = {"numpy": np.random.randn, "python": random.random}.get(stream) or self.draw_from_torch
        self.bias, self.steps_to_wait = (0 if first_draw else self.draw()), first_draw

    def draw_from_torch(self):
        return sys.modules["torch"].rand(1).item()

    def observe(self):
        return vector(self.bias, self.draw() if self.steps_to_wait <= 0 else 0)

    def play(self, action):
        self.steps_to_wait -= 1
        return self.observe().sum() * action, self.t == 5, False


@registered
class Imported(Tiny):
    def observe(self):
        return vector(DRAWN_ON_IMPORT)

    def play(self, action):
        return 0.0, True, False


@registered
class Choosy(Tiny):
    """Allows one choice of each dimension, shown by nothing but a mask, and fails on any other if `strict`."""

    def __init__(self, mask_in="method", choices=(4, 3), strict=True):
        super().__init__()
        self.mask_in, self.choices, self.strict = mask_in, choices, strict
        self.action_space = MultiDiscrete(choices) if len(choices) > 1 else Discrete(choices[0])
        if mask_in == "tuple":
            masks = Tuple(MultiBinary(count) for count in choices)
            self.observation_space = Dict(time=self.observation_space, action_mask=masks)
        if mask_in == "method":
            self.action_masks = lambda: np.concatenate(self.masks).astype(bool).tolist()

    def observe(self):
        self.masks = tuple(np.eye(count, dtype=np.int8)[self.np_random.integers(count)] for count in self.choices)
        return {"time": vector(self.t), "action_mask": self.masks} if self.mask_in == "tuple" else vector(self.t)

    def info(self):
        if self.mask_in == "indices":
            return {"action_mask": np.arange(sum(self.choices))}
        return {"action_mask": self.masks} if self.mask_in == "info" else {}

    def play(self, action):
        allowed = all(mask[choice] for mask, choice in zip(self.masks, np.ravel(action), strict=True))
        assert allowed or not self.strict, f"{action} is masked"
        return float(allowed), self.t == 4, False


@registered
class Boundless(Tiny):
    """Pays minus the size of the action, whose bounds are `bound`, or else the largest float32."""

    def __init__(self, bound=None):
        super().__init__()
        bound = bound or np.finfo(np.float32).max
        self.action_space = Box(-bound, bound, (1,), np.float32)

    def play(self, action):
        return -min(abs(float(action[0])), 50.0), self.t == 2, False


@registered
class Camera(Tiny):
    """Declares bytes from 0 to 255, and shows random pixels up to `brightest`: floats if that is one."""

    def __init__(self, brightest=255):
        super().__init__()
        self.observation_space, self.brightest = Box(0, 255, (8, 8, 3), np.uint8), brightest

    def observe(self):
        if isinstance(self.brightest, float):
            return self.np_random.random((8, 8, 3)) * self.brightest
        return self.np_random.integers(self.brightest + 1, size=(8, 8, 3), dtype=np.uint8)

    def play(self, action):
        return float(action), self.t == 4, False


WORLD = {"position": 0}


@registered
class Shared(Tiny):
    """Keeps its position in the module. Alone, each episode pays 1 + 2 + 3."""

    def begin(self):
        WORLD["position"] = 0

    def observe(self):
        return vector(WORLD["position"])

    def play(self, action):
        WORLD["position"] += 1
        return float(WORLD["position"]), self.t == 3, False


@registered
class Client(Tiny):
    """Holds a lock on `path` while it is open. A second copy fails, or with `waits` blocks."""

    def __init__(self, path, waits=False):
        super().__init__()
        self.connection = Path(path).open("w")  # noqa: SIM115
        fcntl.flock(self.connection, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))

    def play(self, action):
        return 1.0, self.t == 3, False

    def close(self):
        self.connection.close()


@registered
class Numbered(Tiny):
    """Pays its place among the copies that its process has made."""

    made = 0

    def __init__(self):
        super().__init__()
        self.number = Numbered.made = Numbered.made + 1

    def play(self, action):
        return float(self.number), True, False


@registered
class Broken(Tiny):
    """Has one fault, which `fault` names."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        assert fault != "assert"
        if fault == "key":
            self.size = {}["size"]
        if fault == "type":
            self.size = 1 + "1"
        if fault == "exit_in_constructor":
            sys.exit()
        if fault == "no_space":
            del self.action_space

    def play(self, action):
        if self.fault == "exit":
            sys.exit()
        reward = {"no_reward": None, "two_rewards": np.ones(2)}.get(self.fault, 1.0)
        return reward, np.ones(2, bool) if self.fault == "two_flags" else self.t == 3, False

    def close(self):
        if self.fault == "exit_in_close":
            sys.exit()


class BrokenWrapper(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.gain = {}["gain"]


@registered
class Launcher(Tiny):
    """Starts a simulator in a session of its own, and writes both process ids to `path`. Action 1 kills the env."""

    def __init__(self, path):
        super().__init__()
        simulator = subprocess.Popen(["sleep", "600"], start_new_session=True)
        Path(path).write_text(f"{os.getpid()} {simulator.pid}")

    def play(self, action):
        if action:
            os.kill(os.getpid(), signal.SIGKILL)
        return 0.0, False, False
