"""A replay that samples every stored window with the same probability."""

import numpy as np

from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.replay.base import Replay, Sample, Transitions
from rlrun.replay.ring import Layout, Rows
from rlrun.replay.store import StepStore
from rlrun.rollout import FinalObs, Rollout
from rlrun.schedules import Schedules
from rlrun.settings.replay import UniformSettings
from rlrun.spaces import ActionSpec, Observation, ObservationSpec


class UniformReplay(Replay):
    """Keeps the newest `replay.capacity` steps in `self.store`, and samples them uniformly, with replacement."""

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
        self.store.add(rollout)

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
        obs, columns, next_obs, _ = self._read(sample, steps)
        return self._as_transitions(sample, obs, columns, next_obs)

    def _as_transitions(self, sample: Sample, obs: Observation, columns: Rows, next_obs: Observation) -> Transitions:
        weight = self.tensor(sample.weight)
        return Transitions(self.tensors(obs), next_obs=self.tensors(next_obs), weight=weight, **self.tensors(columns))

    def _read(self, sample: Sample, steps: int) -> tuple[Observation, Rows, Observation, np.ndarray]:
        """The parts of `Transitions` as new arrays, and the row [N] of each window's last step within its episode."""
        store, env = self.store, sample.env
        rows = sample.row + np.arange(steps)[:, None]
        reward, terminated, truncated = (
            store.column(name, rows, env) for name in ("reward", "terminated", "truncated")
        )
        last = sample.row
        if steps > 1:
            last = last + np.logical_and.accumulate(~(terminated | truncated)[:-1]).sum(0)
        next_obs = store.observation(last + 1, env)
        if truncated.any():
            cut = store.column("truncated", last, env)
            for key, entry in store.last_observation(last[cut], env[cut]).items():
                next_obs[key][cut] = entry
        action = store.column("action", sample.row, env)
        columns = {"action": action, "reward": reward, "terminated": terminated, "truncated": truncated}
        return store.observation(sample.row, env), columns, next_obs, last

    def windows(self, sample: Sample) -> Rollout:
        """The windows whole, as a rollout of `N` envs. Its `final_obs` holds only the truncated episodes."""
        store, env = self.store, sample.env
        rows = sample.row + np.arange(self.window + 1)[:, None]
        steps = {name: store.column(name, rows[:-1], env) for name in ("action", "reward", "terminated", "truncated")}
        time, column = np.nonzero(steps["truncated"])
        final_obs = self.tensors(store.last_observation(rows[time, column], env[column]))
        return Rollout(
            obs=self.tensors(store.observation(rows, env)),
            first=self.tensor(store.column("first", rows, env)),
            extras=self.tensors({name: store.column(name, rows[:-1], env) for name in store.extras}),
            carry=None,
            final_obs=FinalObs(self.tensor(time), self.tensor(column), final_obs, None),
            **self.tensors(steps),
        )

    def prefill(self, state: State, source: str) -> None:
        """Start with the steps in another replay's `state_dict`: its newest, if they do not all fit."""
        self.store.require_like(state["store"], source)
        self.store.load_state_dict(state["store"])

    def state_dict(self) -> State:
        return {"store": self.store.state_dict(), "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self.store.load_state_dict(state["store"])
        self.rng.bit_generator.state = state["rng"]
