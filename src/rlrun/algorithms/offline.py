"""The loop of the offline algorithms: `data` fills the replay once, and each step of the run is an update."""

from typing import TypeVar, TypeVarTuple

from rlrun.algorithms.off_policy import OffPolicyAlgorithm
from rlrun.interfaces import Metrics
from rlrun.rollout import Rollout
from rlrun.settings.offline import OfflineSettings

S = TypeVar("S", bound=OfflineSettings)
Extra = TypeVarTuple("Extra")

_UPDATES_IN_A_ROUND = 10  # Schedules move, and callbacks are called, between rounds.


class OfflineAlgorithm(OffPolicyAlgorithm[S, *Extra]):
    """The base class of algorithms that learn from `data` alone. A subclass is written as an off-policy one is.

    Its rollouts have `T` steps of no envs, and it makes `T` updates for each.
    """

    @property
    def rollout_steps(self) -> int:
        return _UPDATES_IN_A_ROUND

    def train_on(self, rollout: Rollout, step: int) -> Metrics:
        if rollout.size:  # A rehearsal brings steps of its own, which are no data set.
            super().fill_replay([rollout])
        metrics = self.learn(rollout, step) or {}
        return self.meter.drain() | metrics

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        for _ in range(rollout.length):
            self._update_from_replay()
        targets = {"count/target_updates": self.target_updates} if self.targets else {}
        return {**targets, "count/replay_size": len(self.replay)}
