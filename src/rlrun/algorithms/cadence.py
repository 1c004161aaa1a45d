"""When a learner with a replay updates: a round of `gradient_steps` each time `train_every` steps have passed."""

from typing import TypeVar

from rlrun.algorithms.base import Algorithm
from rlrun.rollout import Rollout
from rlrun.settings.algorithm import CadenceSettings

S = TypeVar("S", bound=CadenceSettings)


def multiples_passed(every: int, before: int, now: int) -> int:
    """Counting these keeps an interval exact, whatever the number of envs and the length of a rollout."""
    return max(now // every - before // every, 0)


class LearnsInRounds(Algorithm[S]):
    @property
    def rollout_steps(self) -> int:
        return max(self.settings.train_every // self.context.num_envs, 1)

    def updates_due(self, rollout: Rollout, step: int) -> int:
        """After a rollout that brought the run to `step`."""
        since = max(step - rollout.size, self.settings.learning_starts)
        return multiples_passed(self.settings.train_every, since, step) * self.settings.gradient_steps
