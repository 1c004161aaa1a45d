"""Advantage actor-critic: the synchronous form of A3C (Mnih et al. 2016, arXiv 1602.01783).

The loss is a mean over the rollout where the paper sums, and the gradient's norm may be clipped. With GAE, long
rollouts and a separate critic that takes several passes, this is the vanilla policy gradient, `algo=vpg`.
"""

from typing import TypeVar

from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.on_policy import ActorCriticAlgorithm, Batch, as_batch
from rlrun.interfaces import Metrics
from rlrun.ops.distributions import Distribution
from rlrun.ops.losses import policy_gradient_loss
from rlrun.ops.statistics import explained_variance
from rlrun.rollout import Rollout
from rlrun.settings.on_policy import A2CSettings, ACKTRSettings

S = TypeVar("S", bound=A2CSettings | ACKTRSettings)
G = TypeVar("G", bound=A2CSettings)


class A2CObjective(ActorCriticAlgorithm[S]):
    """A2C's networks and loss, without an update. ACKTR descends the same loss in another way."""

    def __init__(self, settings: S, context: Context) -> None:
        super().__init__(settings, context, settings.shared)
        self.optimizer = context.optimizer(self.policy.parameter_groups())

    def loss(self, batch: Batch, pi: Distribution, value: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name: -mean A log pi(a|s) + c_v mean (V(s) - R)^2 - c_H mean H(pi).

        pi and value [T, B] are the networks' outputs on the batch.
        """
        advantage = self._scaled_advantage(batch)
        entropy = pi.entropy().mean()
        fit = explained_variance(batch.value, batch.target)
        self.meter.record("diagnostics", entropy=entropy, explained_variance=fit)
        return {
            "policy": policy_gradient_loss(pi.log_prob(batch.action), advantage),
            "value": self.value_loss(batch, value),
            "entropy": -self.entropy_coef * entropy,
        }

    def value_loss(self, batch: Batch, value: Tensor) -> Tensor:
        """Return c_v mean (V(s) - R)^2, for value [T, B]. A separate critic's further passes use it too."""
        return self.settings.value_coef * (value - batch.target).square().mean()


class A2C(A2CObjective[G]):
    """Takes one gradient step on each rollout. It is `algo=a2c` and `algo=vpg`."""

    def __init__(self, settings: G, context: Context) -> None:
        super().__init__(settings, context)
        self._update = context.compile(self.update, f"{settings.name}'s update")
        self._update_critic = context.compile(self.update_critic, f"{settings.name}'s critic update")

    def update(self, batch: Batch) -> None:
        """Take one gradient step of the actor and the critic."""
        pi, value = self.policy.unroll(batch.obs, batch.first, batch.carry)
        self.minimize(self.optimizer, self.loss(batch, pi, value))

    def update_critic(self, batch: Batch) -> None:
        """Take one gradient step of a separate critic alone."""
        value = self.policy.unroll_critic(batch.obs, batch.first, batch.carry)
        self.minimize(self.optimizer, {"value": self.value_loss(batch, value)}, ("critic",))

    def learn_on_policy(self, rollout: Rollout) -> None:
        """Update both networks once on a rollout, and then a separate critic `critic_epochs - 1` more times."""
        longest = self.settings.sequence_steps if self.policy.recurrent else rollout.length
        batch = as_batch(rollout, self.advantages(rollout), longest)
        self._update(batch)
        for _ in range(self.settings.critic_epochs - 1):
            self._update_critic(batch)
        self.updates += self.settings.critic_epochs

    def learn(self, rollout: Rollout, step: int) -> Metrics | None:
        self.learn_on_policy(rollout)
        return None
