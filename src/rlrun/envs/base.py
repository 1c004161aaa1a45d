"""What the rest of rlrun knows about environments."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlrun.spaces import ActionSpec, Observation, ObservationSpec


@dataclass(frozen=True)
class Episode:
    """A whole game, scored with the env's own rewards: not clipped, not normalised, not cut at lost lives."""

    env_index: int
    score: float
    length: int
    info: dict[str, float]


class Step(NamedTuple):
    """What `B` envs answer to one action each. The arrays may be overwritten by the next call."""

    obs: Observation  # [B, ...]; where an episode ended, the first observation of the next
    reward: np.ndarray  # [B] float32, as the learner sees it
    terminated: np.ndarray  # [B] bool
    truncated: np.ndarray  # [B] bool
    final_obs: dict[int, Observation]  # by env index, the true last observation of each episode that ended
    episodes: list[Episode]


class Envs(ABC):
    """A batch of envs that reset within the step that ends an episode."""

    num_envs: int
    observation_spec: ObservationSpec
    action_spec: ActionSpec
    time_limit: int | None  # in agent steps

    @property
    def own_observation_spec(self) -> ObservationSpec:
        """What a saved policy is given. It differs from `observation_spec` where a frozen encoder stands between."""
        return self.observation_spec

    @abstractmethod
    def reset(self, seeds: dict[int, int]) -> Observation:
        """Start a new game in each env named, from its seed. Returns every env's observation, [B, ...]."""

    @abstractmethod
    def step(self, action: np.ndarray) -> Step:
        """Take the policy's actions, [B, ...], in the form that `action_spec.decode` reads."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """All that it takes to bring new envs to this very moment. Calling it changes nothing."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Bring new envs to a saved moment, or raise `NotRestorable`."""

    @abstractmethod
    def close(self) -> None: ...


class NotRestorable(Exception):
    """The envs did not come back to the saved moment. They work again after a reset."""
