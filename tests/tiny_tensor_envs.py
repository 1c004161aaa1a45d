"""Tensor envs whose answers are known, and some that break the rules."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces

import rlrun


class Counter(rlrun.TensorEnv):
    """Observes the number of steps so far, pays `pay` for each, and terminates at `end`."""

    def __init__(self, end=3, pay=1.0):
        self.end, self.pay = end, pay
        self.observation_space, self.action_space = spaces.Box(0, 1000, (1,)), spaces.Discrete(2)

    def reset(self, noise):
        return noise.new_zeros(len(noise), 1)

    def step(self, state, action, noise):
        state += 1  # in place, which is allowed
        return state, torch.full_like(state[:, 0], self.pay), state[:, 0] >= self.end


def make_counter(end=3):
    return Counter(end)


class Place(NamedTuple):
    cell: torch.Tensor
    before: torch.Tensor


class Mixed(rlrun.TensorEnv):
    """Has every kind of observation, and no chance. It pays -100 for an action that its mask forbids."""

    max_episode_steps = 7

    def __init__(self):
        self.action_space = spaces.Discrete(3, start=-1)
        self.observation_space = spaces.Dict(
            cell=spaces.Discrete(7, start=-3),
            pair=spaces.Tuple([spaces.Box(-9, 9, (2,)), spaces.MultiDiscrete([2, 3])]),
            picture=spaces.Box(0, 255, (4, 5, 3), np.uint8),
            action_mask=spaces.MultiBinary(3),
        )

    def reset(self, noise):
        zeros = noise.new_zeros(len(noise), dtype=torch.int64)
        return {"place": Place(zeros, zeros)}

    def step(self, state, action, noise):
        cell = state["place"].cell
        reward = 2.5 * action - 100 * ((cell == -1) & (action == -1))
        return {"place": Place(cell + action, cell)}, reward, cell + action == 3, (cell == -1) & (action == 0)

    def observe(self, state):
        cell, before = state["place"]
        picture = torch.arange(60, device=cell.device).view(4, 5, 3) + 10 * cell.abs().view(-1, 1, 1, 1)
        return {
            "cell": cell,
            "pair": (torch.stack([cell, before], 1).float(), torch.stack([cell % 2, before % 3], 1)),
            "picture": picture.to(torch.uint8),
            "action_mask": torch.stack([cell > -1, cell < 9, cell < 9], 1),
        }

    def info(self, state):
        return {"is_success": state["place"].cell == 3, "before": state["place"].before, "unasked": state["place"].cell}


class Impure(Counter):
    """Pays the number of times that it has been stepped, from its 40th step on."""

    calls = 0

    def step(self, state, action, noise):
        self.calls += 1
        self.pay = float(self.calls if self.calls >= 40 else 0)
        return super().step(state, action, noise)


class Branching(Counter):
    """Pays double in the first step of an episode, which it finds out in Python."""

    def step(self, state, action, noise):
        double = bool((state == 0).all())
        state, reward, terminated = super().step(state, action, noise)
        return state, 2 * reward if double else reward, terminated


class NumPyNoise(Counter):
    def step(self, state, action, noise):
        state, reward, terminated = super().step(state, action, noise)
        return state, reward + np.random.rand(), terminated


class OptedOut(Counter):
    compilable = False


class PayRise(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        if trainer.step == 20:
            trainer.collector.envs.env.pay = 5.0


class Broken(Counter):
    def __init__(self, fault):
        super().__init__(end=5)
        self.fault, self.table = fault, torch.zeros(3)
        if fault == "choice":
            self.observation_space = spaces.MultiDiscrete([3])

    def step(self, state, action, noise):
        state, reward, terminated = super().step(state, action, noise)
        match self.fault:
            case "reward":
                reward = torch.where(state[:, 0] == 3, torch.nan, reward)
            case "index":
                reward = self.table[state[:, 0].long()]
            case "column":
                reward = reward[:, None]
            case "dtype":
                state = state.double()
            case "raises":
                raise KeyError("mine")
        return state, reward, terminated
