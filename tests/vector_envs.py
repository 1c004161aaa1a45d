"""Vector envs whose every answer is known, so that a wrong last observation or a reset step shows."""

import os

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

POISON = 1000.0  # the reward of a reset step
SPACE = spaces.Box(0, np.inf, (3,), np.float32)


def length_of(env, episode):
    """Env 0 plays the shortest episodes, some of one step, so that the others get ahead of it."""
    return 1 + (3 * episode) % 4 + 2 * env


def is_truncated(env, episode):
    return (env + episode) % 2 == 1


class Counters(VectorEnv):
    """Observes [env, episode, time], always in the same array. A step's reward is the time that it reaches."""

    def __init__(self, num_envs, mode="NextStep", tensors=False, mask=False, continuous=False, render_mode=None):
        self.metadata = {"autoreset_mode": mode and AutoresetMode(mode), "reset_mask": mask}
        self.num_envs, self.mode, self.tensors = num_envs, mode or "NextStep", tensors
        self.honours_mask = mask or mode == "Disabled"
        self.single_observation_space = SPACE
        self.single_action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.observation_space = batch_space(SPACE, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.obs, self.pending = np.zeros((num_envs, 3), np.float32), np.zeros(num_envs, bool)
        self.real_steps = 0

    def reset(self, *, seed=None, options=None):
        if options and self.honours_mask:
            self.restart(options["reset_mask"])
        else:
            self.obs[:], self.pending[:] = 0, False
            self.obs[:, 0] = range(self.num_envs)
        return self.given(self.obs), self.info()

    def restart(self, mask):
        self.obs[mask, 1] += 1
        self.obs[mask, 2], self.pending[mask] = 0, False

    def step(self, actions):
        assert type(actions).__name__ == ("Tensor" if self.tensors else "ndarray")
        assert self.action_space.contains(np.asarray(actions.tolist(), self.action_space.dtype))
        assert self.mode == "NextStep" or not self.pending.any()
        resetting = self.pending.copy()
        self.obs[:, 2] += 1
        self.restart(resetting)
        self.real_steps += int((~resetting).sum())
        env, episode, time = self.obs.T.copy()
        self.pending = ended = time == length_of(env, episode)
        truncated, info = ended & is_truncated(env, episode), self.info()
        terminated = ended & ~truncated
        if self.mode == "SameStep" and ended.any():
            last = {"final_obs": self.given(np.where(ended[:, None], self.obs, np.nan)), "final_info": info}
            self.restart(ended.copy())
            info = self.info() | last
        return *map(self.given, (self.obs, np.where(resetting, POISON, time), terminated, truncated)), info

    def info(self):
        time = self.obs[:, 2].copy()
        return {"time": self.given(time), "lives": self.given(9 - time // 3)}

    def given(self, array):
        if not self.tensors:
            return array
        import torch

        return torch.from_numpy(array)

    def render(self):
        return [np.full((16, 16, 3), 40 * time, np.uint8) for time in self.obs[:, 2]]


class Counter(gym.Env):
    """One of the `Counters` as an ordinary env, which also observes in the same array each time."""

    observation_space, action_space = SPACE, spaces.Discrete(2)

    def __init__(self, index):
        self.obs = np.array([index, -1, 0], np.float32)

    def reset(self, *, seed=None, options=None):
        self.obs[1:] = self.obs[1] + 1 if seed is None else 0, 0
        return self.obs, self.info()

    def step(self, action):
        self.obs[2] += 1
        env, episode, time = self.obs.tolist()
        ended, truncated = time == length_of(env, episode), is_truncated(env, episode)
        return self.obs, time, ended and not truncated, ended and truncated, self.info()

    def info(self):
        return {"time": float(self.obs[2]), "lives": 9 - int(self.obs[2]) // 3}


def gymnasiums(num_envs, mode="NextStep", kind="SyncVectorEnv", copies=False, **options):
    """`Counter`s in one of Gymnasium's own vector envs."""

    def maker(index):
        env = Counter(index)
        return gym.wrappers.TransformObservation(env, np.copy, SPACE) if copies else env

    makers = [lambda index=index: maker(index) for index in range(num_envs)]
    return getattr(gym.vector, kind)(makers, autoreset_mode=AutoresetMode(mode), **options)


class Noisy(Counters):
    """Adds noise to its rewards: from NumPy's global generator, or from one that no seed controls."""

    def __init__(self, num_envs, seeded=True):
        super().__init__(num_envs)
        self.seeded = seeded

    def step(self, actions):
        obs, reward, *rest = super().step(actions)
        return obs, reward + (np.random.random() if self.seeded else int.from_bytes(os.urandom(3)) / 2**24), *rest


class Broken(Counters):
    """Departs from the API in one way."""

    def __init__(self, num_envs, fault):
        super().__init__(4 if fault == "size" else num_envs, "Disabled" if fault == "mask" else "SameStep")
        self.fault, self.honours_mask = fault, False
        if fault == "undeclared":
            self.metadata = {}

    def step(self, actions):
        obs, reward, terminated, truncated, info = super().step(actions)
        if self.fault == "raises":
            raise KeyError("no such joint")
        obs, reward = obs[:, :2] if self.fault == "obs" else obs, 1.0 if self.fault == "reward" else reward
        return obs, reward, terminated, truncated, {} if self.fault == "final_obs" else info


def without_argument():
    return Counters(2)


gym.register("Counters-v0", vector_entry_point=Counters)
