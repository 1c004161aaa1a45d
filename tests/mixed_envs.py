"""Envs whose actions are Dicts and Tuples. They fail on an action that is outside their space or their mask."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from tiny_envs import Tiny, registered, vector

import rlrun

# How each way of giving a mask writes those of the gear [3] and of the two valves [2 + 3].
MASKS = {
    "flat": lambda gear, valves: np.concatenate([gear, valves]),
    "tuple": lambda gear, valves: (gear, valves[:2], valves[2:]),
    "nested": lambda gear, valves: {"pump": (None, (valves[:2], valves[2:])), "gear": gear},
    "misspelt": lambda gear, valves: {"gears": gear},
    "short": lambda gear, valves: {"gear": gear[:2]},
}


def machine_actions():
    pump = Tuple([Box(2, 6, (2,)), MultiDiscrete([2, 3])])
    return Dict([("gear", Discrete(3, start=-1)), ("pump", pump), ("angle", Box(-1, 1, (), np.float64))])


@registered
class Machine(Tiny):
    """Every part of the action moves the state. `mask` is a key of `MASKS`, or "observed" for a Dict observation."""

    def __init__(self, mask="nested"):
        super().__init__(size=3)
        self.action_space, self.mask = machine_actions(), mask
        if mask == "observed":
            masks = Dict(gear=MultiBinary(3), pump=Dict([(1, MultiBinary(5))]))
            self.observation_space = Dict(state=self.observation_space, action_mask=masks)

    def begin(self):
        self.state = self.np_random.normal(size=3)

    def allowed(self):
        return np.arange(3) != self.t % 3, np.array([1, 1, *(np.arange(3) == self.t % 3)], bool)

    def observe(self):
        if self.mask != "observed":
            return vector(*self.state)
        gear, valves = (mask.astype(np.int8) for mask in self.allowed())
        return {"state": vector(*self.state), "action_mask": {"gear": gear, "pump": {1: valves}}}

    def info(self):
        return {"action_mask": MASKS[self.mask](*self.allowed())} if self.mask in MASKS else {}

    def step(self, action):
        assert action in self.action_space, action
        (flow, valves), (gears, _) = action["pump"], self.allowed()
        assert self.mask is None or (gears[action["gear"] + 1] and valves[1] == self.t % 3), action
        self.state = 0.5 * self.state + [action["gear"] + action["angle"], flow[0] - flow[1], valves.sum()]
        flow[:] = np.nan  # An env may change its action in place.
        return super().step(action)

    def play(self, action):
        return float(self.state[0] * self.state[1]), False, self.t >= 7


def machines(num_envs):
    return gym.vector.SyncVectorEnv([lambda: Machine("observed")] * num_envs)


class TensorMachine(rlrun.TensorEnv):
    """The same actions, with no mask."""

    max_episode_steps = 7

    def __init__(self):
        self.observation_space, self.action_space = Box(-99, 99, (3,)), machine_actions()

    def reset(self, noise):
        return noise.new_ones(len(noise), 3)

    def step(self, state, action, noise):
        flow, valves = action["pump"]
        push = [action["gear"] + action["angle"].float(), flow[:, 0] - flow[:, 1], valves.sum(1).float()]
        state = 0.5 * state + torch.stack(push, 1)
        return state, state[:, 0] * state[:, 1], torch.zeros_like(state[:, 0], dtype=torch.bool)
