"""A queue of real steps for each env, which is filled from rollouts that also hold reset steps."""

import numpy as np
import torch
from torch import Tensor

from rlrun.interfaces import State
from rlrun.rollout import FinalObs, Rollout

_STEP_FIELDS = ("action", "reward", "terminated", "truncated")
_SPARE_ROWS = 16


class StepQueues:
    """Each env numbers its real steps from 0, and those from `head` up to `tail` wait to be taken.

    Row n of an env holds its step n and what it saw before it. A step counts only once the next row's observation
    is there, so one that ends an episode waits for the reset step, which brings that observation and nothing else.
    """

    def __init__(self, num_envs: int) -> None:
        self.head, self.tail = np.zeros((2, num_envs), np.int64)
        self.awaiting_reset = np.zeros(num_envs, bool)
        self._envs = np.arange(num_envs)
        self._size = 2
        self._columns: dict[str, np.ndarray] = {}  # [size, B, ...], with row n at n % size

    @property
    def lengths(self) -> np.ndarray:
        """[B]: how many steps can be taken. It is -1 where a step that was dropped still awaits its reset."""
        return self.tail - self.head

    def add(self, rollout: Rollout, awaiting_reset: np.ndarray) -> int:
        """Queue a rollout's real steps, and count them. `awaiting_reset` [T, B] marks the steps before reset steps."""
        self._make_room(int(self.lengths.max()) + rollout.length + 3)
        is_real = ~np.concatenate([self.awaiting_reset[None], awaiting_reset])  # [T+1, B]: the observations, the steps
        row = self.tail + np.cumsum(is_real, 0) - is_real[0]  # [T+1, B]

        time, env = np.nonzero(is_real)
        seen = _named("obs", rollout.obs) | {"first": rollout.first, "carry": rollout.carry}
        self._write(seen, (time, env), row[time, env], env)
        time, env = np.nonzero(is_real[:-1])
        steps = {name: getattr(rollout, name) for name in _STEP_FIELDS} | _named("extras", rollout.extras)
        self._write(steps, (time, env), row[time, env], env)
        final = rollout.final_obs
        time, env = final.time.numpy(), final.env.numpy()
        kept = is_real[time, env]
        endings = _named("final_obs", final.obs) | {"final_carry": final.carry}
        self._write(endings, kept, row[time, env][kept], env[kept])

        self.tail, self.awaiting_reset = row[-1], awaiting_reset[-1]
        return int(is_real[:-1].sum())

    def take(self, length: int) -> Rollout:
        """Remove each env's oldest `length` steps, and return them as a rollout."""
        rows = (self.head + np.arange(length + 1)[:, None]) % self._size
        self.head = self.head + length
        steps = {name: self._read(name, rows[:-1], self._envs) for name in _STEP_FIELDS}
        time, env = np.nonzero(steps["terminated"].numpy() | steps["truncated"].numpy())
        is_recurrent = "carry" in self._columns
        final_carry = self._read("final_carry", rows[time, env], env) if is_recurrent else None
        final_obs = self._read_all("final_obs", rows[time, env], env)
        return Rollout(
            obs=self._read_all("obs", rows, self._envs),
            first=self._read("first", rows, self._envs),
            extras=self._read_all("extras", rows[:-1], self._envs),
            carry=self._read("carry", rows, self._envs) if is_recurrent else None,
            final_obs=FinalObs(torch.from_numpy(time), torch.from_numpy(env), final_obs, final_carry),
            **steps,
        )

    def drop_all(self) -> None:
        """Drop every step that has been queued, including those that await their reset."""
        self.head = self.tail + self.awaiting_reset

    def _write(self, columns: dict[str, Tensor | None], where: object, row: np.ndarray, env: np.ndarray) -> None:
        place = row % self._size, env
        for name, column in columns.items():
            if column is None:
                continue
            values = column.numpy()[where]  # type: ignore[call-overload]
            if name not in self._columns:
                self._columns[name] = np.zeros((self._size, len(self._envs), *values.shape[1:]), values.dtype)
            self._columns[name][place] = values

    def _read(self, name: str, place: np.ndarray, env: np.ndarray) -> Tensor:
        return torch.from_numpy(self._columns[name][place, env])

    def _read_all(self, group: str, place: np.ndarray, env: np.ndarray) -> dict[str, Tensor]:
        names = (name for name in self._columns if name.startswith(f"{group}/"))
        return {name.partition("/")[2]: self._read(name, place, env) for name in names}

    def _make_room(self, size: int) -> None:
        if size > self._size:
            self._lay_out(self._queued(), size + _SPARE_ROWS)

    def _queued(self) -> dict[str, np.ndarray]:
        """The rows from `head` on, as far as any env uses them."""
        rows = (self.head + np.arange(max(self.lengths.max(), 0) + 1)[:, None]) % self._size
        return {name: column[rows, self._envs] for name, column in self._columns.items()}

    def _lay_out(self, queued: dict[str, np.ndarray], size: int) -> None:
        self.head, self.tail, self._size = np.zeros_like(self.head), self.lengths, size
        self._columns = {name: np.zeros((size, *rows.shape[1:]), rows.dtype) for name, rows in queued.items()}
        for name, rows in queued.items():
            self._columns[name][: len(rows)] = rows

    def state_dict(self) -> State:
        return {"lengths": self.lengths, "awaiting_reset": self.awaiting_reset, "rows": self._queued()}

    def load_state_dict(self, state: State) -> None:
        self.tail, self.awaiting_reset = self.head + state["lengths"], state["awaiting_reset"]
        self._lay_out(state["rows"], int(self.lengths.max()) + 3)


def _named(group: str, entries: dict[str, Tensor]) -> dict[str, Tensor | None]:
    return {f"{group}/{key}": entry for key, entry in entries.items()}
