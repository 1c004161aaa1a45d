"""What QR-DQN, IQN and Rainbow share: their networks, the choice of the next action, and the gradient step."""

from abc import abstractmethod
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from rlrun.algorithms import munchausen
from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import Target
from rlrun.models.q_policy import make_selectors
from rlrun.models.return_networks import HeadShape, ReturnPolicy
from rlrun.ops.distributions import mask_actions, pick
from rlrun.settings.distributional import DistributionalSettings

S = TypeVar("S", bound=DistributionalSettings)


def of_action(outputs: Tensor, action: Tensor) -> Tensor:
    """Return each row's outputs for its action: [N, A, M] and [N] to [N, M]."""
    return pick(outputs.transpose(1, 2), action[:, None])


class Backup(NamedTuple):
    """One step of the Bellman operator on distributions: Z(s, a) <- reward + discount Z(s', a'), a' ~ `choice`."""

    reward: Tensor  # [N]
    discount: Tensor  # [N]
    choice: Tensor  # [N, A] the probability of each next action

    def chosen(self, outputs: Tensor) -> Tensor:
        """Average quantiles or probabilities over the next action: [N, A, M] to [N, M]."""
        return (self.choice[..., None] * outputs).sum(1)

    def returns(self, next_returns: Tensor) -> Tensor:
        """Return reward + discount x each of the next state's returns, [N, M] or [M]: [N, M]."""
        return self.reward[:, None] + self.discount[:, None] * next_returns


class DistributionalDQN(OffPolicyAlgorithm[S, *tuple[Tensor, ...]]):
    """The base of the algorithms whose Q network gives `M` numbers for each action, which describe its return."""

    policy: ReturnPolicy

    def __init__(self, settings: S, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.target_q = Target(self.policy.q)
        self.targets = [self.target_q]
        self.optimizer = context.optimizer({"critic": self.policy.q.parameters()})

    @property
    def head_shape(self) -> HeadShape:
        return HeadShape(self.context.actions.choices[0], self.settings.head_hidden, self.settings.dueling)

    @abstractmethod
    def make_critic(self) -> nn.Module:
        """Build the network that maps normalised observations [N, ...] to [N, A, M]."""

    def make_policy(self) -> ReturnPolicy:
        """Build the policy that acts on the means of `make_critic`'s network, which it holds as `q`."""
        context, selectors = self.context, make_selectors(self.settings, self.context.schedules)
        return ReturnPolicy(context.model, self.make_critic(), context.actions.choices[0], *selectors)

    def backup(self, batch: ReplayBatch, choosing: Tensor, *noise: Tensor) -> Backup:
        """Choose the next action by a network's outputs [N, A, M] for `batch.next_obs`.

        With `munchausen` the choice is a softmax, and the reward gains the bonus and the discounted entropy. The
        target network then runs on `batch.obs` too, with this `noise`.
        """
        settings, next_q, allowed = self.settings, self.policy.mean(choosing), allowed_actions(batch.next_obs)
        if not settings.munchausen:
            best = mask_actions(next_q, allowed).argmax(-1, keepdim=True)
            is_best = best == torch.arange(next_q.shape[1], device=self.device)
            return Backup(batch.reward, batch.discount, is_best.float())
        pi = munchausen.soft_policy(next_q, allowed, settings)
        bonus = munchausen.bonus(self.policy.mean(self.target_q(batch.obs, *noise)), batch, settings)
        entropy = settings.munchausen_temperature * pi.entropy()
        return Backup(batch.reward + bonus + batch.discount * entropy, batch.discount, pi.probs)

    def loss(self, batch: ReplayBatch, outputs: Tensor, losses: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name: the weighted mean of `losses`.

        outputs: [N, A, M], the network's for all actions. losses: [N], each transition's against its TD target.
        """
        return {"td": (batch.weight * losses).mean()}

    def descend(self, batch: ReplayBatch, outputs: Tensor, losses: Tensor) -> Tensor:
        """Take one gradient step on `loss`. Return the transitions' priorities, [N], which are their losses."""
        self.meter.record("diagnostics", mean_q=self.policy.mean(of_action(outputs.detach(), batch.action)))
        self.minimize(self.optimizer, self.loss(batch, outputs, losses))
        return losses.detach()
