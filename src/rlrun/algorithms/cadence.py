"""When an algorithm with a replay updates: `gradient_steps` times after every `train_every` steps."""

from typing import TypeVar

from rlrun.algorithms.base import Algorithm
from rlrun.rollout import Rollout
from rlrun.settings.algorithm import CadenceSettings

S = TypeVar("S", bound=CadenceSettings)


def multiples_passed(every: int, before: int, now: int) -> int:
    """Count the multiples of `every` in (before, now]. This keeps an interval exact for any size of rollout."""
    return max(now // every - before // every, 0)


def count_updates(settings: CadenceSettings, before: int, now: int) -> int:
    """Count the gradient steps that fall due as the run goes from step `before` to step `now`."""
    return multiples_passed(settings.train_every, max(before, settings.learning_starts), now) * settings.gradient_steps


class LearnsInRounds(Algorithm[S]):
    """The base of the algorithms that update on this schedule: the off-policy ones, and the VAE."""

    @property
    def rollout_steps(self) -> int:
        return max(self.settings.train_every // (self.context.num_envs * self.context.ranks.count), 1)

    def updates_due(self, rollout: Rollout, step: int) -> int:
        """The number of gradient steps to take after a rollout that brought the run to `step`."""
        return count_updates(self.settings, step - rollout.size * self.context.ranks.count, step)
