"""The former base class of DQN and SARSA, kept for code that subclasses it. New code subclasses one of those two."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.dqn import DQN, fit_q
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.algorithms.sarsa import SARSA
from rlrun.models.q_networks import QNetwork, Target
from rlrun.models.q_policy import QPolicy, make_selectors
from rlrun.ops.losses import td_loss
from rlrun.settings.off_policy import ValueSettings

S = TypeVar("S", bound=ValueSettings)


class ValueBased(OffPolicyAlgorithm[S, *tuple[Any, ...]]):
    """A Q network, or `members` of them, fitted to the TD target that a subclass's `next_value` gives.

    A subclass may also be mixed in ahead of DQN or SARSA, which then build the networks and update them.
    """

    policy: QPolicy

    def __init__(self, settings: S, context: Context, members: int | None = None, lookahead: int = 0) -> None:
        if isinstance(self, DQN | SARSA):
            super().__init__(settings, context)
            return
        super().__init__(settings, context, lookahead)
        (actions,) = context.actions.choices
        q = QNetwork(context.model, actions, dueling=settings.dueling, members=members)
        self.policy = QPolicy(context.model, q, actions, *make_selectors(settings, context.schedules)).to(self.device)
        self.target_q = Target(q)
        self.targets = [self.target_q]
        self.optimizer = context.optimizer({"critic": q.parameters()})

    def next_value(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        """Return the value that the TD target bootstraps from, [N] or [K, N]."""
        return super().next_value(batch, *inputs)  # type: ignore[misc]

    def loss(self, batch: ReplayBatch, q: Tensor, error: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name, from the values q [..., N, A] and the TD errors [..., N]."""
        return {"td": td_loss(error, batch.weight, self.settings.loss)}

    def update(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        if isinstance(self, DQN | SARSA):
            return super().update(batch, *inputs)
        with torch.no_grad():
            td_target = batch.reward + batch.discount * self.next_value(batch, *inputs)
        return fit_q(self, batch, td_target, self.settings.td_rate)


ValueBased.register(DQN)
ValueBased.register(SARSA)
