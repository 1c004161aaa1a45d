"""`Envs`, the interface that every backend implements, and what its steps return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlrun.spaces import ActionSpec, Observation, ObservationSpec


@dataclass(frozen=True)
class Episode:
    """A finished episode with the env's own return: not clipped, not normalised, not cut at lost lives."""

    env_index: int
    score: float
    length: int
    info: dict[str, float]


class Step(NamedTuple):
    """The result of one step of `B` envs. The next step may overwrite its arrays."""

    obs: Observation  # [B, ...]; where an episode ended, the first observation of the next
    reward: np.ndarray  # [B] float32, as the learner sees it
    terminated: np.ndarray  # [B] bool
    truncated: np.ndarray  # [B] bool
    final_obs: dict[int, Observation]  # by env index, the true last observation of each episode that ended
    episodes: list[Episode]


class Envs(ABC):
    """A batch of envs. Each resets itself within the step that ends its episode, but see `late_resets`."""

    num_envs: int
    observation_spec: ObservationSpec
    action_spec: ActionSpec
    time_limit: int | None  # in agent steps
    # A list, for envs that cannot but spend a step on each reset. That step is then returned as an episode of its
    # own, which nothing may learn from. Each `step` appends the mask [B] of the envs whose next step is such a one.
    late_resets: list[np.ndarray] | None = None
    # A list, for training envs of several agents, which have a row for each. Each `step` appends the mask [B] of the
    # agents that were there to take it. Nothing may learn from the other rows.
    attendance: list[np.ndarray] | None = None

    @property
    def own_observation_spec(self) -> ObservationSpec:
        """The envs' own observations, which a saved policy takes. A frozen encoder changes `observation_spec`."""
        return self.observation_spec

    @abstractmethod
    def reset(self, seeds: dict[int, int]) -> Observation:
        """Start a new episode in each env of `{index: seed}`. Returns every env's observation, [B, ...]."""

    @abstractmethod
    def step(self, action: np.ndarray) -> Step:
        """Step each env with its action, [B, ...], given in the policy's form (see `ActionSpec`)."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint needs to bring new envs to the present state. Calling it changes nothing."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Bring new envs to a saved state, or raise `NotRestorable`."""

    @abstractmethod
    def close(self) -> None:
        """Release the envs, and any processes or threads that step them."""


class NotRestorable(Exception):
    """The envs could not be brought back to the saved state. They work again after a reset."""
