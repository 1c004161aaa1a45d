"""`DataSet`, the interface of every kind of recorded data, and the trajectories that one yields."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from rlrun.config.trees import Tree
from rlrun.errors import Refusal
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, Observation, ObservationSpec


@dataclass(frozen=True)
class Trajectory:
    """`T` consecutive steps of one episode, in the form that a policy sees and takes."""

    obs: Observation  # [T+1, ...] encoded and stacked
    action: np.ndarray  # [T, ...]
    reward: np.ndarray  # [T]
    terminated: bool  # at its last step
    truncated: bool  # likewise; with neither flag, the next trajectory goes on from it
    is_whole: bool = True  # whether the data has all of that episode, so that its return is known

    def __len__(self) -> int:
        return len(self.reward)

    def split(self, length: int) -> tuple[Self, Self]:
        """The first `length` steps, which do not end the episode, and the rest."""
        head, tail = self._steps(0, length), self._steps(length, len(self))
        return replace(head, terminated=False, truncated=False), tail

    def _steps(self, start: int, stop: int) -> Self:
        obs = {key: entry[start : stop + 1] for key, entry in self.obs.items()}
        return replace(self, obs=obs, action=self.action[start:stop], reward=self.reward[start:stop])


class DataSet(ABC):
    """Recorded episodes. Whatever is wrong with them raises a `Refusal` that starts with `named`."""

    has_terminal_observations = True  # whether the observation after a termination is the true one

    def __init__(self, reference: str, path: Path) -> None:
        self.named, self.path = f"data={reference}", path

    @abstractmethod
    def env_config(self) -> Tree:
        """The `env` section of a config for the env that the data came from, as far as the data tells it."""

    @abstractmethod
    def specs(self, env: EnvSettings) -> tuple[ObservationSpec, ActionSpec]:
        """The data's own spaces, as the networks of a run with these settings would see them."""

    @abstractmethod
    def misfits(self, env: EnvSettings, observations: ObservationSpec, actions: ActionSpec) -> Iterator[str]:
        """Each way in which the data differs from what this env observes and takes."""

    @abstractmethod
    def trajectories(self, observations: ObservationSpec, actions: ActionSpec) -> Iterator[Trajectory]:
        """Every episode, oldest first, for spaces that it fits. Each ends with a flag set."""

    def require_fit(self, env: EnvSettings, observations: ObservationSpec, actions: ActionSpec) -> None:
        """Refuse data that does not fit the env."""
        if found := list(self.misfits(env, observations, actions)):
            raise Refusal(
                f"{self.named} does not fit env={env.label}: {'; '.join(found)}.\n"
                "Use the env and the settings that it was recorded with"
                + ("." if env.is_absent else ", or env=none to learn without an env.")
            )

    def damaged(self, cause: str) -> Refusal:
        """The refusal of data that cannot be learned from."""
        return Refusal(f"{self.named} is damaged: {cause}. Copy or record it again.")
