"""Reads batches of raw observations, and keeps what a policy remembers of each row's episode."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlrun.spaces import Observation, ObservationSpec


def rows_of(batch: Any, space: gym.Space | None) -> list[Any]:
    """Each observation of a batch, which is a list of them or is laid out as a `VectorEnv` returns it."""
    if isinstance(batch, torch.Tensor):
        batch = batch.detach().cpu().numpy()
    if isinstance(batch, Mapping):
        spaces = space.spaces if isinstance(space, gym.spaces.Dict) else {}
        columns = [rows_of(entry, spaces.get(key)) for key, entry in batch.items()]
        return [dict(zip(batch, row, strict=True)) for row in _zipped(columns)]
    if isinstance(batch, tuple) and isinstance(space, gym.spaces.Tuple):
        if len(batch) != len(space):
            raise ValueError(
                f"A tuple must hold a batch for each of the {len(space)} parts of {space}. Or give a list."
            )
        return _zipped([rows_of(*pair) for pair in zip(batch, space, strict=True)])
    if not (isinstance(batch, list | tuple) or np.ndim(batch)):
        raise ValueError(f"{batch!r:.100} is not a batch. For one observation, call act.")
    return list(batch)


def _zipped(columns: list[list[Any]]) -> list[Any]:
    if len(sizes := set(map(len, columns))) > 1:
        raise ValueError(f"The parts of the batch have different lengths: {sorted(sizes)}.")
    return list(zip(*columns, strict=True))


class BatchMemory:
    """The frame stack, the recurrent state and the lives of each of `size` envs."""

    def __init__(self, spec: ObservationSpec, size: int, carry_size: int) -> None:
        self.carry = np.zeros((size, carry_size), np.float32)
        self.lives = np.zeros(size, int)
        self._spec = spec
        self._observers = [spec.observer() for _ in range(size)]

    def __len__(self) -> int:
        return len(self._observers)

    def forget(self, starts: Any) -> None:
        """Clear the rows for which `starts` [B] is true."""
        if (starts := np.asarray(starts)).shape != (len(self),):
            raise ValueError(f"starts has shape {starts.shape}. It needs one flag for each of the {len(self)} rows.")
        for row in np.flatnonzero(starts):
            self._observers[row].reset()
            self.carry[row], self.lives[row] = 0, 0

    def observe(self, rows: list[Any]) -> Observation:
        """Encode and stack one raw observation for each env. Each entry of the result is [B, ...]."""
        encoded = [observer(raw) for observer, raw in zip(self._observers, rows, strict=True)]
        return {key: np.stack([row[key] for row in encoded]) for key in self._spec.shapes}
