"""Keeps the reset steps of next-step vector envs from every algorithm, by never putting one in a rollout."""

import numpy as np

from rlrun.envs.base import Episode
from rlrun.interfaces import State
from rlrun.rollout import Rollout
from rlrun.training.collector import Collector
from rlrun.training.step_queues import StepQueues

# An env gains a step on another with each episode that it plays fewer. At this lead all envs start afresh.
LONGEST_LEAD = 128


class WithoutResetSteps:
    """The `RolloutSource` for envs that spend a step on each reset. It steps them until each has enough real steps.

    Envs that were reset less often then have steps left over. With `keep_surplus` those begin the next rollout, so
    that it follows on from this one, as a replay needs. Without, they are dropped, so that every step of a rollout
    is the latest policy's.
    """

    def __init__(self, collector: Collector, late_resets: list[np.ndarray], *, keep_surplus: bool) -> None:
        """`late_resets` is that of the collector's envs."""
        self.steps = 0  # real ones, once they have been handed over or dropped
        self.envs, self.policy_runner = collector.envs, collector.policy_runner
        self.observation_spec, self.action_spec = collector.observation_spec, collector.action_spec
        self._collector, self._late_resets, self._keep_surplus = collector, late_resets, keep_surplus
        self._queues = StepQueues(self.envs.num_envs)

    def start(self) -> None:
        self._collector.start()

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        """Return `length` real steps of each env, and the episodes that ended while they were collected."""
        if self._queues.lengths.max() > LONGEST_LEAD:
            self._abandon_episodes()
        queues, episodes, real_steps = self._queues, [], 0
        while (missing := length - int(queues.lengths.min())) > 0:
            self._collector.steps = self.steps + max(length - missing, 0) * self.envs.num_envs
            rollout, ended = self._collector.collect(missing, random_steps)
            real_steps += queues.add(rollout, np.array(self._late_resets))
            self._late_resets.clear()
            episodes += ended
        rollout = queues.take(length)
        if not self._keep_surplus:
            queues.drop_all()
        self.steps += rollout.size if self._keep_surplus else real_steps
        return rollout, episodes

    def _abandon_episodes(self) -> None:
        self.steps += int((self._queues.lengths + self._queues.awaiting_reset).sum())
        self._collector.steps = self.steps
        self._collector.reset()
        self._queues = StepQueues(self.envs.num_envs)

    def state_dict(self) -> State:
        return self._collector.state_dict() | {"steps": self.steps, "queues": self._queues.state_dict()}

    def load_state_dict(self, state: State) -> str | None:
        """Returns None, or the reason why the envs had to start fresh episodes instead."""
        self.steps = state["steps"]
        if (not_restored := self._collector.load_state_dict(state)) is None:
            self._queues.load_state_dict(state["queues"])
        return not_restored
