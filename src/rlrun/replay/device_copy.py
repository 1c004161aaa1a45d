"""A copy of a replay's rows on a GPU, from which batches are gathered without crossing the bus."""

import numpy as np
import torch
from torch import Tensor

from rlrun.devices import upload, wait_for
from rlrun.replay.store import StepStore
from rlrun.rollout import Obs

_STEP_COLUMNS = ("reward", "terminated", "truncated")
_PIECE_BYTES = 2**25  # A resume sends the whole replay, and pinned memory is scarce.


class DeviceCopy:
    """Follows a `StepStore`, which stays the original: checkpoints and the choice of samples read that.

    Each row is sent once or twice, as it arrives. After that a batch costs the upload of its row numbers.
    """

    def __init__(self, store: StepStore, device: torch.device) -> None:
        self._store, self._device = store, device
        self._originals = {name: torch.from_numpy(column) for name, column in _copied_columns(store).items()}
        self._columns = {name: torch.empty_like(column, device=device) for name, column in self._originals.items()}
        self._final = 0  # the rows before this one are copied, and will not change
        self._written: int | None = None

    @staticmethod
    def size(store: StepStore) -> int:
        """The bytes that a copy of this store takes."""
        return sum(column.nbytes for column in _copied_columns(store).values())

    def forget(self) -> None:
        """Copy every row again, because the store has been loaded from a checkpoint."""
        self._final, self._written = 0, None

    def observation(self, row: np.ndarray, env: np.ndarray) -> Obs:
        """As `StepStore.observation`."""
        return self._observation(upload(self._places(row, env), self._device))

    def transitions(self, rows: np.ndarray, last: np.ndarray, env: np.ndarray) -> tuple[Obs, dict[str, Tensor], Obs]:
        """For windows at `rows` [n, N]: their first observations, their steps, and the observations after `last`."""
        store, places = self._store, upload(self._places(np.vstack([rows, last + 1]), env), self._device)
        steps = {name: self._read(name, places[:-1]) for name in _STEP_COLUMNS}
        next_obs = self._observation(places[-1])
        if len(cut := np.flatnonzero(store.column("truncated", last, env))):  # Such a last frame is in no row.
            index = upload(cut, self._device)
            for key, entry in store.last_observation(last[cut], env[cut]).items():
                next_obs[key].index_copy_(0, index, upload(entry, self._device))
        return self._observation(places[0]), steps | {"action": self._read("action", places[0])}, next_obs

    def _places(self, row: np.ndarray, env: np.ndarray) -> np.ndarray:
        """The number of each step among all of a column's, once the copy is up to date."""
        if self._written != self._store.written:
            self._catch_up()
        return row % self._store.rows.size * self._store.num_envs + env

    def _read(self, name: str, places: Tensor) -> Tensor:
        return self._columns[name].flatten(0, 1)[places]

    def _observation(self, places: Tensor) -> Obs:
        store, obs = self._store, {}
        for key, depth in store.spec.frames.items():
            if depth == 1:
                obs[key] = self._read(f"frame/{key}", places)
                continue
            earlier = torch.arange(1 - depth, 1, device=self._device) * store.num_envs
            stacks = self._read(f"frame/{key}", (places[..., None] + earlier) % (store.rows.size * store.num_envs))
            filled = self._read(f"filled/{key}", places)
            stacks.masked_fill_(~filled.view(*filled.shape, *[1] * (stacks.ndim - filled.ndim)), 0)
            obs[key] = stacks.view(*places.shape, *store.spec.shapes[key])
        return obs

    def _catch_up(self) -> None:
        written, size = self._store.written, self._store.rows.size
        start, most = max(self._final, written + 1 - size), max(_PIECE_BYTES * size // self.size(self._store), 1)
        while start <= written:
            place = start % size
            piece = slice(place, place + min(written + 1 - start, size - place, most))
            for name, column in self._columns.items():
                column[piece] = upload(self._originals[name][piece], self._device)
            start += piece.stop - place
            if piece.stop - place == most:
                wait_for(self._device)
        self._final, self._written = max(written - 1, 0), written  # The store may still change its last two rows.


def _copied_columns(store: StepStore) -> dict[str, np.ndarray]:
    wanted = ("frame/", "filled/", "action", *_STEP_COLUMNS)
    return {name: column for name, column in store.rows.columns.items() if name.startswith(wanted)}
