"""Restores an env without saving its state: by replaying its actions since the last seeded reset."""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np

from rlrun.envs.base import NotRestorable
from rlrun.seeding import derive_seed
from rlrun.spaces import ActionSpec

# Bounds the memory, the checkpoints and the time to restore of an env that never ends.
MOST_STEPS = 200_000


class History:
    """One env's seed and actions since a seeded reset, with a checksum of the results to verify a replay."""

    __slots__ = ("actions", "checksum", "seed", "steps")

    def __init__(self, seed: int, *, keep_actions: bool) -> None:
        self.seed = seed
        self.steps = 0
        self.checksum = 0
        self.actions = bytearray() if keep_actions else None

    @property
    def next_seed(self) -> int:
        return derive_seed(self.seed, "reseed")

    def reseed(self, after: int) -> int | None:
        """The seed for the next episode once this history is `after` steps long, else None for an unseeded reset.

        A seeded reset starts a new history, which keeps checkpoints small and restores quick.
        """
        return self.next_seed if self.steps >= after else None

    def add_step(self, action: bytes, outcome: bytes, frames: Iterable[Any] = ()) -> None:
        """Add an action, with the reward and flags that followed it and the observation's `frames`."""
        self.steps += 1
        if self.actions is not None:
            self.actions += action
            checksum = crc32(outcome, self.checksum)
            for frame in frames:
                checksum = crc32(frame, checksum)
            self.checksum = checksum
            if self.steps > MOST_STEPS:
                self.actions = None

    def add_frame(self, frame: Any) -> None:
        """Add an observation, a contiguous array, to the checksum."""
        if self.actions is not None:
            self.checksum = crc32(frame, self.checksum)

    def state_dict(self, spec: ActionSpec, *agents: int) -> dict[str, Any]:
        """`agents` is their number, for an env of several."""
        actions = None
        if self.actions is not None:
            actions = np.frombuffer(self.actions, spec.dtype).reshape(self.steps, *agents, *spec.shape).copy()
        return {"seed": self.seed, "steps": self.steps, "checksum": self.checksum, "actions": actions}

    def confirm(self, saved: dict[str, Any], index: int) -> None:
        """Raise `NotRestorable` unless this history, made by replaying `saved`, had the same results."""
        if (self.seed, self.steps, self.checksum) != (saved["seed"], saved["steps"], saved["checksum"]):
            raise NotRestorable(
                f"env {index} gave other observations or rewards when its last {saved['steps']:,} steps were "
                "replayed: it, or a wrapper, has randomness or memory that reset(seed=...) does not set"
            )


def saved_actions(saved: dict[str, Any], index: int) -> np.ndarray:
    """The actions of a saved history, [steps, ...]. Raises `NotRestorable` if they were not kept."""
    if saved["actions"] is None:
        too_long = saved["steps"] > MOST_STEPS
        reason = f"ran for over {MOST_STEPS:,} steps without a reset" if too_long else "was not made for training"
        raise NotRestorable(f"env {index} {reason}, so its actions were not kept")
    return saved["actions"]


def saved_envs(state: dict[str, Any], num_envs: int) -> list[Any]:
    """The saved state of each env of a batch. Raises `NotRestorable` if their number has changed."""
    if len(state["envs"]) != num_envs:
        raise NotRestorable(f"{len(state['envs'])} envs were saved, and there are now {num_envs}")
    return state["envs"]
