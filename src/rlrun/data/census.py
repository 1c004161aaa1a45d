"""Counts what a data set holds, as it is read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rlrun.data.base import DataSet, Trajectory
from rlrun.errors import Refusal
from rlrun.spaces import ActionSpec, ObservationSpec


@dataclass
class Census:
    """A data set's number of steps, and the returns of its whole episodes."""

    steps: int = 0
    returns: list[float] = field(default_factory=list)

    def read(self, data: DataSet, observations: ObservationSpec, actions: ActionSpec) -> Iterator[Trajectory]:
        """Yield the data's trajectories, and count each. Data that has none is refused."""
        for trajectory in data.trajectories(observations, actions):
            self.steps += len(trajectory)
            if trajectory.is_whole:
                self.returns.append(float(trajectory.reward.sum(dtype=np.float64)))
            yield trajectory
        if not self.steps:
            raise Refusal(f"{data.named} holds no steps. Name other data.")

    def describe(self) -> str:
        """A phrase such as "2,000 steps; 10 episodes with a return of -150.00 +/- 80.00"."""
        if not self.returns:
            return f"{self.steps:,} steps, and no whole episode"
        return (
            f"{self.steps:,} steps; {len(self.returns):,} episodes with a return of "
            f"{np.mean(self.returns):.2f} +/- {np.std(self.returns):.2f}"
        )
