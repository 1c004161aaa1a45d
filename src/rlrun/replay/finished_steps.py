"""Self-imitation's replay: a step can be sampled only once its episode has ended and its return is known."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.interfaces import State
from rlrun.ops.returns import discounts, monte_carlo_returns
from rlrun.replay.base import Replay, Sample, require_replay
from rlrun.replay.prioritized import PrioritizedReplay
from rlrun.replay.ring import Layout
from rlrun.rollout import Obs, Rollout


class Outcomes(NamedTuple):
    """`N` steps with their returns. Each ends a window of `W`, in which a recurrent policy rebuilds its carry."""

    obs: Obs  # [W, N, ...] raw
    first: Tensor  # [W, N]
    carry: Tensor | None  # [N, H] before the window, as the policy acted
    action: Tensor  # [N, ...]
    returns: Tensor  # [N] of raw rewards
    weight: Tensor  # [N]


class FinishedSteps:
    """Wraps a prioritized replay, and adds each step's return to it when the episode ends."""

    def __init__(self, make_replay: Callable[..., Replay], gamma: float, window: int, carry_size: int) -> None:
        extras: Layout = {"at_limit": ((), np.float32)}
        if carry_size:
            extras["carry"] = (carry_size,), np.float32
        replay = require_replay(make_replay(window=window, extras=extras), PrioritizedReplay, "Self-imitation")
        self.replay, self.store, self.gamma = replay, replay.store, gamma
        self.returns = np.zeros(replay.slot_count, np.float32)  # of each window's last step
        self.began = np.zeros(self.store.num_envs, np.int64)  # the row at which each env's episode started

    def can_sample(self) -> bool:
        """Whether any stored episode has ended."""
        return self.replay.tree.total > 0

    def add(self, rollout: Rollout, at_limit: Tensor) -> None:
        """Store a rollout. at_limit [T, B] is added to the return of an episode that is truncated at that step."""
        extras = {"at_limit": at_limit} | ({} if rollout.carry is None else {"carry": rollout.carry[:-1]})
        start = self.store.written
        self.replay.add(replace(rollout, extras=extras), drawable=False)
        self._close_episodes(start, rollout.first.cpu().numpy())

    def prefill(self, state: State, source: str) -> None:
        """Start with the steps in another replay's `state_dict`, and work out their returns."""
        self.replay.prefill(state, source, drawable=False)
        rows = np.arange(self.store.oldest, self.store.written + 1)[:, None]
        self._close_episodes(self.store.oldest, self.store.column("first", rows, np.arange(self.store.num_envs)))

    def sample(self, count: int) -> tuple[Sample, Outcomes]:
        """Sample `count` steps by priority, and return their places and their contents."""
        replay, store = self.replay, self.store
        sample = replay.sample(count)
        rows = sample.row + np.arange(replay.window)[:, None]
        return sample, Outcomes(
            obs=replay.observation(rows, sample.env),
            first=replay.tensor(store.column("first", rows, sample.env)),
            carry=replay.tensor(store.column("carry", sample.row, sample.env)) if "carry" in store.extras else None,
            action=replay.tensor(store.column("action", rows[-1], sample.env)),
            returns=replay.tensor(self.returns[replay.slots(sample.row, sample.env)]),
            weight=replay.tensor(sample.weight),
        )

    def _close_episodes(self, start: int, first: np.ndarray) -> None:
        """first: [T+1, B], for the rows from `start` on."""
        self.began[first[0]] = start
        for time, env in zip(*np.nonzero(first[1:]), strict=True):
            self._release(self.began[env], start + time + 1, env)
            self.began[env] = start + time + 1

    def _release(self, start: int, stop: int, env: np.ndarray) -> None:
        """Set the returns of what is still stored of the episode in these rows, and let it be sampled."""
        lead = self.replay.window - 1
        rows = np.arange(max(start, self.store.oldest + lead), stop)
        if len(rows):
            reward, terminated, truncated, at_limit = (
                torch.from_numpy(self.store.column(name, rows, env))
                for name in ("reward", "terminated", "truncated", "at_limit")
            )
            returns = monte_carlo_returns(reward, discounts(terminated, truncated, self.gamma), at_limit)
            self.returns[self.replay.slots(rows - lead, env)] = returns.numpy()
            self.replay.admit(rows - lead, env)

    def state_dict(self) -> State:
        used = self.store.written * self.store.num_envs
        return {"returns": self.returns[:used], "began": self.began}

    def load_state_dict(self, state: State) -> None:
        self.returns[: len(state["returns"])] = state["returns"]
        self.began[:] = state["began"]
