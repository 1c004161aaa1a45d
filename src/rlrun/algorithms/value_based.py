"""What DQN and SARSA share: a Q network that acts through a selector, and is fitted to a TD target."""

from abc import abstractmethod
from typing import Any, TypeVar

import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.q_networks import QNetwork, Target
from rlrun.models.q_policy import QPolicy, Selector, disagreement
from rlrun.ops.distributions import pick
from rlrun.ops.losses import td_loss
from rlrun.settings.off_policy import ValueSettings

S = TypeVar("S", bound=ValueSettings)


def td_error(q_taken: Tensor, td_target: Tensor, td_rate: float) -> Tensor:
    """The distance to (1 - alpha) Q + alpha x the TD target, where alpha is `td_rate`. All have one shape."""
    return torch.lerp(q_taken.detach(), td_target, td_rate) - q_taken


class ValueBased(OffPolicyAlgorithm[S]):
    """With `members`, every value has a leading axis `K`, and each member bootstraps from its own target."""

    policy: QPolicy

    def __init__(self, settings: S, context: Context, members: int | None = None, lookahead: int = 0) -> None:
        super().__init__(settings, context, lookahead)
        (actions,) = context.actions.choices
        acting = Selector(settings.selector)
        if settings.selector == "epsilon_greedy":
            acting = acting._replace(epsilon=context.schedules.add("epsilon", settings.epsilon))
        elif settings.selector in ("softmax", "adaptive_softmax"):
            acting = acting._replace(temperature=context.schedules.add("temperature", settings.temperature))
        evaluating = Selector(
            settings.eval_selector or "epsilon_greedy", settings.eval_epsilon, settings.eval_temperature
        )
        q = QNetwork(context.model, actions, dueling=settings.dueling, members=members)
        self.policy = QPolicy(context.model, q, actions, acting, evaluating).to(self.device)
        self.target_q = Target(q)
        self.targets = [self.target_q]
        self.optimizer = context.optimizer({"critic": q.parameters()})

    @abstractmethod
    def next_value(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        """The value that the TD target bootstraps from, [N] or [K, N]."""

    def loss(self, batch: ReplayBatch, q: Tensor, error: Tensor) -> dict[str, Tensor]:
        """The loss's terms by name, from the values q [..., N, A] and the TD errors [..., N]."""
        return {"td": td_loss(error, batch.weight, self.settings.loss)}

    def update(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        with torch.no_grad():
            td_target = batch.reward + batch.discount * self.next_value(batch, *inputs)
        q = self.policy.q(batch.obs)
        q_taken = pick(q, batch.action)
        error = td_error(q_taken, td_target, self.settings.td_rate)
        self.meter.record("diagnostics", mean_q=q_taken.mean())
        if q.dim() == 3:
            self.meter.record("diagnostics", uncertainty=disagreement(q.detach()).mean())
        self.minimize(self.optimizer, self.loss(batch, q, error))
        return error.detach().abs().reshape(-1, error.shape[-1]).mean(0)
