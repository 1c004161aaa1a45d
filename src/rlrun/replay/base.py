"""The base class of every replay, and the batches that one returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from torch import Tensor

from rlrun.devices import upload
from rlrun.errors import FAULTS, Refusal, explain
from rlrun.interfaces import State
from rlrun.replay.ring import Layout
from rlrun.rollout import Obs, Rollout
from rlrun.schedules import Schedules
from rlrun.settings.replay import UniformSettings
from rlrun.spaces import ActionSpec, ObservationSpec

R = TypeVar("R", bound="Replay")


class Sample(NamedTuple):
    """Where `N` sampled windows start. A window is a run of consecutive steps of one env."""

    row: np.ndarray  # [N] the time step
    env: np.ndarray  # [N]
    weight: np.ndarray  # [N] float32 importance weights, which undo the bias of sampling by priority


class Transitions(NamedTuple):
    """The ends of `N` windows of `n` steps: all that an n-step target needs, without the frames in between."""

    obs: Obs  # [N, ...] raw
    action: Tensor  # [N, ...]
    reward: Tensor  # [n, N] raw
    terminated: Tensor  # [n, N]
    truncated: Tensor  # [n, N]
    next_obs: Obs  # [N, ...] after n steps, or where the episode ended if that was sooner
    weight: Tensor  # [N]


def rollout_transitions(rollout: Rollout) -> Transitions:
    """Every step of a rollout, as a replay would give it: `N` = T x B windows of one step."""
    return Transitions(
        obs={key: entry[:-1].flatten(0, 1) for key, entry in rollout.obs.items()},
        action=rollout.action.flatten(0, 1),
        reward=rollout.reward.reshape(1, -1),
        terminated=rollout.terminated.reshape(1, -1),
        truncated=rollout.truncated.reshape(1, -1),
        next_obs={key: rollout.next_obs(key).flatten(0, 1) for key in rollout.obs},
        weight=rollout.reward.new_ones(rollout.size),
    )


class Replay(ABC):
    """Stores rollouts and samples windows of `window` consecutive steps. `replay._target_` names a subclass.

    A subclass may declare its own keys in a nested `Settings` class. Its methods are never compiled: they run as
    Python at every update, also on the fast path. Checkpoints hold only what `state_dict` returns. `extras` gives
    the shape and type of each entry of `rollout.extras` that the algorithm wants back from `windows`.
    """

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
        self.settings, self.window, self.rng, self.device = settings, window, rng, schedules.device

    @abstractmethod
    def __len__(self) -> int:
        """The number of windows that can be sampled."""

    @abstractmethod
    def add(self, rollout: Rollout) -> None:
        """Store a rollout, which follows on from the one before it."""

    @abstractmethod
    def sample(self, count: int) -> Sample:
        """Choose `count` windows, with `self.rng` as the only source of randomness."""

    @abstractmethod
    def transitions(self, sample: Sample, steps: int) -> Transitions:
        """Read the first `steps` steps of each sampled window."""

    @abstractmethod
    def state_dict(self) -> State:
        """All that a resumed run needs, including the state of `self.rng`."""

    @abstractmethod
    def load_state_dict(self, state: State) -> None:
        """Restore what `state_dict` returned."""

    def update(self, sample: Sample, errors: Tensor) -> None:  # noqa: B027
        """Receive the absolute TD error [N] of each sampled window, from which priorities can be set."""

    def as_sampled(self, rollout: Rollout) -> Rollout:
        """A new rollout as the observation normaliser should see it, for a replay that alters what it samples."""
        return rollout

    def windows(self, sample: Sample) -> Rollout:
        """Read the sampled windows whole, as a rollout of `N` envs. ACER learns from these."""
        raise NotImplementedError

    def prefill(self, state: State, source: str) -> None:
        """Start with the steps in another replay's `state_dict`. `source` names that run in a refusal."""
        raise Refusal(f"{source} cannot be loaded, because {type(self).__name__} does not define `prefill`.")

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array as a tensor on the run's device."""
        return upload(array, self.device)

    def tensors(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        """Named arrays, such as an observation, as tensors on the run's device."""
        return {name: self.tensor(array) for name, array in arrays.items()}


def require_replay(replay: Replay, kind: type[R], needed_by: str) -> R:
    """Return `replay` if it is a `kind`, and refuse it if not. For code that needs more than `Replay` offers."""
    if not isinstance(replay, kind):
        raise Refusal(
            f"{needed_by} cannot use replay._target_={replay.settings.target}. "
            f"Make it a subclass of {kind.__module__}.{kind.__name__}."
        )
    return replay


def build_replay(kind: Any, settings: UniformSettings, *arguments: Any, **layout: Any) -> Replay:
    """Call a replay's class with `Replay`'s arguments, and refuse a class of the user's that cannot serve."""
    if settings.target is None:
        return kind(settings, *arguments, **layout)
    source = f"replay._target_={settings.target}"
    if not (isinstance(kind, type) and issubclass(kind, Replay)):
        raise Refusal(f"{source} is not a subclass of rlrun.Replay.")
    if settings.name in ("prioritized", "lap", "disagreement") and kind.update is Replay.update:
        raise Refusal(f"{source} sets no priorities. Use replay=uniform, or subclass rlrun.PrioritizedReplay.")
    if settings.name == "hindsight" and kind.as_sampled is Replay.as_sampled:
        raise Refusal(f"{source} relabels no goals. Use replay=uniform, or subclass rlrun.HindsightReplay.")
    if layout.get("extras") and kind.windows is Replay.windows:
        raise Refusal(f"{source} does not define `windows`, from which this algorithm learns.")
    try:
        replay = kind(settings.model_copy(deep=True), *arguments, **layout)  # It may change what it is given.
    except FAULTS as error:
        if isinstance(error, Refusal):
            raise
        raise Refusal(f"{source}, given the settings of replay={settings.name}, failed: {explain(error)}") from error
    # A compiled step overwrites its outputs at its next call, and this replay may keep the errors that it is given.
    update = replay.update
    vars(replay)["update"] = lambda sample, errors: update(sample, errors.clone())
    return replay
