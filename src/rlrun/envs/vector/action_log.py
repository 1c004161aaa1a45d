"""Restores a vector env by replaying the whole batch, whose copies may share one random generator."""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np

from rlrun.envs.base import NotRestorable
from rlrun.spaces import ActionSpec

# They bound the time that a restore takes, and what each checkpoint has to write.
MOST_STEPS, MOST_BYTES = 2_000_000, 32 * 2**20


class ActionLog:
    """A batch's seed and actions since it was last reset as a whole, with a checksum of the results."""

    def __init__(self, seed: int, spec: ActionSpec, num_envs: int) -> None:
        self.seed, self.length, self.checksum = seed, 0, 0
        self._dtype = spec.dtype if spec.size else np.min_scalar_type(max(spec.choices))
        self._shape = (num_envs, *spec.shape)
        self._actions: bytearray | None = bytearray()

    def add_actions(self, actions: np.ndarray) -> None:
        """Add one step's actions, [B, ...] in the policy's form."""
        self.length += 1
        if self._actions is not None:
            self._actions += actions.astype(self._dtype, copy=False).tobytes()
            if self.length * len(actions) > MOST_STEPS or len(self._actions) > MOST_BYTES:
                self._actions = None

    def add_results(self, arrays: Iterable[np.ndarray]) -> None:
        if self._actions is not None:
            for array in arrays:
                self.checksum = crc32(array.tobytes(), self.checksum)

    @property
    def is_whole(self) -> bool:
        """Whether the actions have been kept."""
        return self._actions is not None

    def state_dict(self) -> dict[str, Any]:
        actions = None if self._actions is None else np.frombuffer(self._actions, self._dtype).reshape(-1, *self._shape)
        return {"seed": self.seed, "checksum": self.checksum, "actions": None if actions is None else actions.copy()}

    def actions_to_replay(self, saved: dict[str, Any]) -> np.ndarray:
        """The actions of a saved log, [steps, B, ...]. Raises `NotRestorable` if this batch cannot replay them."""
        if (actions := saved["actions"]) is None:
            raise NotRestorable(
                f"a vector env is restored by replaying its actions, and there were too many to keep "
                f"(over {MOST_STEPS:,} steps or {MOST_BYTES >> 20} MB)"
            )
        if actions.shape[1:] != self._shape:
            raise NotRestorable(f"{actions.shape[1]} envs were saved, and there are now {self._shape[0]}")
        return actions

    def confirm(self, saved: dict[str, Any]) -> None:
        """Raise `NotRestorable` unless this log, made by replaying `saved`, had the same results."""
        if (self.seed, self.length, self.checksum) != (saved["seed"], len(saved["actions"]), saved["checksum"]):
            raise NotRestorable(
                f"the vector env gave other observations or rewards when its last {len(saved['actions']):,} steps "
                "were replayed: it, or a wrapper, has randomness or memory that reset(seed=...) does not set"
            )
