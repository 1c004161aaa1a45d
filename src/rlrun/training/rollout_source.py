"""The interface between the trainer and whatever produces its experience."""

from typing import Protocol

from rlrun.envs.base import Episode
from rlrun.interfaces import State
from rlrun.rollout import Rollout
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.training.policy_runner import PolicyRunner


class RolloutSource(Protocol):
    """Produces the rollouts that an algorithm learns from. `Collector` does so by stepping envs.

    The trainer and rlrun's callbacks use nothing else of `trainer.collector`.
    """

    steps: int  # the run's progress, which budgets, schedules and intervals count in
    observation_spec: ObservationSpec  # of the saved policy's input, before any frozen encoder
    action_spec: ActionSpec

    @property
    def policy_runner(self) -> PolicyRunner | None:
        """What runs the policy, if anything does. It is compiled again when a callback changes what it reads."""

    def start(self) -> None:
        """Prepare for this process's first `collect`. On a resume it is called after `load_state_dict`."""

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        """Return a rollout of `length` time steps and the episodes that ended in it, and advance `steps`.

        A source that acts takes uniformly random actions while `steps` is below `random_steps`.
        """

    def state_dict(self) -> State:
        """All that a resumed run needs to produce the same rollouts. The trainer adds the key "steps"."""

    def load_state_dict(self, state: State) -> str | None:
        """Restore that state, `steps` included. Return None if it is exact, or else the reason why it is not."""
