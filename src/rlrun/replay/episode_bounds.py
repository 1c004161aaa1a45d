"""The rows at which each stored step's episode starts and stops."""

import numpy as np

from rlrun.replay.store import StepStore

_OPEN = 0  # the stop of an episode that has not ended


class EpisodeBounds:
    """An index of a store's episodes. It follows from the store alone, so a checkpoint need not hold it."""

    def __init__(self, store: StepStore) -> None:
        self.store = store
        self._bounds = np.zeros((store.length, store.num_envs, 2), np.int64)
        self._began = np.zeros(store.num_envs, np.int64)  # the row at which each env's newest episode started
        self._indexed = 0

    def catch_up(self) -> None:
        """Index the rows that the store has gained."""
        store = self.store
        rows = np.arange(max(self._indexed, store.oldest), store.written + 1)
        self._bounds[rows[:-1] % store.length] = _OPEN
        time, envs = np.nonzero(store.column("first", rows[:, None], np.arange(store.num_envs)))
        for stop, env in zip(rows[time], envs, strict=True):
            start, self._began[env] = self._began[env], stop
            self._bounds[np.arange(max(start, store.oldest), stop) % store.length, env] = start, stop
        self._indexed = store.written

    def around(self, row: np.ndarray, env: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For these steps [N], the first row of what is stored of their episodes, and the row after the last."""
        start, stop = self._bounds[row % self.store.length, env].T
        is_open = stop == _OPEN
        start = np.where(is_open, self._began[env], start)
        return np.maximum(start, self.store.oldest), np.where(is_open, self.store.written, stop)
