"""A replay that samples every stored window with the same probability."""

from typing import ClassVar

import numpy as np
import torch

from rlrun.devices import CPU
from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.replay.base import Replay, Sample, Transitions
from rlrun.replay.device_copy import DeviceCopy
from rlrun.replay.ring import Layout, Rows
from rlrun.replay.store import StepStore
from rlrun.rollout import FinalObs, Obs, Rollout
from rlrun.schedules import Schedules
from rlrun.settings.replay import UniformSettings
from rlrun.spaces import ActionSpec, Observation, ObservationSpec
from rlrun.system.notices import notice


class UniformReplay(Replay):
    """Keeps the newest `replay.capacity` steps in `self.store`, and samples them uniformly, with replacement."""

    _gathers_on_device: ClassVar[bool] = True

    def __init__(
        self,
        settings: UniformSettings,
        observations: ObservationSpec,
        actions: ActionSpec,
        num_envs: int,
        schedules: Schedules,
        rng: np.random.Generator,
        window: int = 1,
        extras: Layout | None = None,
    ) -> None:
        super().__init__(settings, observations, actions, num_envs, schedules, rng, window, extras)
        if settings.capacity < window * num_envs:
            raise Refusal(
                f"replay.capacity={settings.capacity} is too small for {num_envs} envs and windows of {window} steps. "
                f"Use at least {window * num_envs}."
            )
        self.store = StepStore(observations, actions, extras or {}, num_envs, settings.capacity)
        self._device_copy = self._make_device_copy()

    def _make_device_copy(self) -> DeviceCopy | None:
        """A class of the user's gets none, since it may change stored rows."""
        if self.device.type != "cuda" or self.settings.target or not self._gathers_on_device:
            return None
        size, free = DeviceCopy.size(self.store), torch.cuda.mem_get_info(self.device)[0]
        if size <= free / 2:
            return DeviceCopy(self.store, self.device)
        notice(
            f"The replay stays in the CPU's memory, because its {size / 1e9:.1f} GB are more than half of what is "
            "free on the GPU. Each batch is copied over, with the same results.",
            topic="replay on the CPU",
        )
        return None

    @property
    def starts(self) -> range:
        """The rows at which a whole window begins."""
        return range(self.store.oldest, max(self.store.written - self.window + 1, self.store.oldest))

    def __len__(self) -> int:
        return len(self.starts) * self.store.num_envs

    def slots(self, row: np.ndarray, env: np.ndarray) -> np.ndarray:
        """Return for each step a number below `slot_count`, which it keeps for as long as it is stored."""
        return row % self.store.length * self.store.num_envs + env

    @property
    def slot_count(self) -> int:
        """The number of steps that the replay can hold."""
        return self.store.length * self.store.num_envs

    def add(self, rollout: Rollout) -> None:
        self.store.add(rollout.to(CPU))

    def sample(self, count: int) -> Sample:
        return self.numbered(self.rng.integers(len(self), size=count))

    def numbered(self, numbers: np.ndarray) -> Sample:
        """Return the windows with these numbers [N]. The oldest is 0, and the newest `len(self) - 1`."""
        numbers = np.asarray(numbers)
        if len(numbers) and (numbers.min() < 0 or numbers.max() >= len(self)):
            given = f"{np.min(numbers)} to {np.max(numbers)}"
            raise IndexError(f"The replay's windows are numbered 0 to {len(self) - 1}, not {given}.")
        row, env = np.divmod(numbers, self.store.num_envs)
        return Sample(row + self.store.oldest, env, np.ones(len(numbers), np.float32))

    def transitions(self, sample: Sample, steps: int) -> Transitions:
        if self._device_copy is None:
            return self._as_transitions(sample, *self._read(sample, steps)[:3])
        rows, _, last = self._extent(sample, steps)
        obs, columns, next_obs = self._device_copy.transitions(rows, last, sample.env)
        return Transitions(obs, next_obs=next_obs, weight=self.tensor(sample.weight), **columns)

    def observation(self, row: np.ndarray, env: np.ndarray) -> Obs:
        """What was observed at these steps, on the run's device. `row` and `env` broadcast to the batch's shape."""
        if self._device_copy is None:
            return self.tensors(self.store.observation(row, env))
        return self._device_copy.observation(row, env)

    def _as_transitions(self, sample: Sample, obs: Observation, columns: Rows, next_obs: Observation) -> Transitions:
        weight = self.tensor(sample.weight)
        return Transitions(self.tensors(obs), next_obs=self.tensors(next_obs), weight=weight, **self.tensors(columns))

    def _extent(self, sample: Sample, steps: int) -> tuple[np.ndarray, Rows, np.ndarray]:
        """The windows' rows and flags [n, N], and the row [N] of each one's last step within its episode."""
        rows, last = sample.row + np.arange(steps)[:, None], sample.row
        flags = {name: self.store.column(name, rows, sample.env) for name in ("terminated", "truncated")}
        if steps > 1:
            last = last + np.logical_and.accumulate(~(flags["terminated"] | flags["truncated"])[:-1]).sum(0)
        return rows, flags, last

    def _read(self, sample: Sample, steps: int) -> tuple[Observation, Rows, Observation, np.ndarray]:
        """The parts of `Transitions` as new arrays, and the row [N] of each window's last step within its episode."""
        store, env = self.store, sample.env
        rows, flags, last = self._extent(sample, steps)
        next_obs = store.observation(last + 1, env)
        if flags["truncated"].any():
            cut = store.column("truncated", last, env)
            for key, entry in store.last_observation(last[cut], env[cut]).items():
                next_obs[key][cut] = entry
        columns = {
            "action": store.column("action", sample.row, env),
            "reward": store.column("reward", rows, env),
        } | flags
        return store.observation(sample.row, env), columns, next_obs, last

    def windows(self, sample: Sample) -> Rollout:
        """The windows whole, as a rollout of `N` envs. Its `final_obs` holds only the truncated episodes."""
        store, env = self.store, sample.env
        rows = sample.row + np.arange(self.window + 1)[:, None]
        steps = {name: store.column(name, rows[:-1], env) for name in ("action", "reward", "terminated", "truncated")}
        time, column = np.nonzero(steps["truncated"])
        final_obs = self.tensors(store.last_observation(rows[time, column], env[column]))
        return Rollout(
            obs=self.observation(rows, env),
            first=self.tensor(store.column("first", rows, env)),
            extras=self.tensors({name: store.column(name, rows[:-1], env) for name in store.extras}),
            carry=None,
            final_obs=FinalObs(self.tensor(time), self.tensor(column), final_obs, None),
            **self.tensors(steps),
        )

    def prefill(self, state: State, source: str) -> None:
        """Start with the steps in another replay's `state_dict`: its newest, if they do not all fit."""
        self.store.require_like(state["store"], source)
        self._load_store(state["store"])

    def state_dict(self) -> State:
        return {"store": self.store.state_dict(), "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self._load_store(state["store"])
        self.rng.bit_generator.state = state["rng"]

    def _load_store(self, state: State) -> None:
        self.store.load_state_dict(state)
        if self._device_copy:
            self._device_copy.forget()
