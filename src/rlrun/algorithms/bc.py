"""Behaviour cloning (Pomerleau 1988): supervised learning of the data's actions. Rewards play no part.

By default it maximises their likelihood under the policy that the policy-gradient methods use: a softmax, a Gaussian
whose deviation ignores the state, or both. With `loss=squared` it regresses TD3's deterministic policy on them.
"""

import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.offline import OfflineAlgorithm
from rlrun.errors import Refusal
from rlrun.models.actor_critic import Actor
from rlrun.models.bounded_actors import DeterministicActor
from rlrun.settings.offline import BCSettings


def cloning_error(action: Tensor, recorded: Tensor) -> Tensor:
    """Return mean (pi(s) - a)^2, over the batch and the dimensions of the actions [N, D]."""
    return (action - recorded).square().mean()


class BC(OfflineAlgorithm[BCSettings]):
    """A policy that imitates the actions in the data."""

    policy: Actor | DeterministicActor

    def __init__(self, settings: BCSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.targets = []
        self.optimizer = context.optimizer({"actor": self.policy.parameters()})

    def make_policy(self) -> Actor | DeterministicActor:
        """Build the policy: a stochastic one, or for `loss=squared` the tanh of a network."""
        model, actions = self.context.model, self.context.actions
        if self.settings.loss == "likelihood":
            return Actor(model, actions)
        if actions.kind != "continuous" or not actions.bounded:
            raise Refusal(
                f"algo.loss=squared needs continuous actions with finite bounds, and these are {actions.space}. "
                "Use algo.loss=likelihood."
            )
        return DeterministicActor(model, actions.size, torch.zeros((), device=self.device), ou_theta=None)

    def loss(self, batch: ReplayBatch) -> dict[str, Tensor]:
        """Return the loss terms by name: -mean log pi(a|s), or mean (pi(s) - a)^2."""
        if isinstance(self.policy, DeterministicActor):
            return {"cloning": cloning_error(self.policy.network(batch.obs).tanh(), batch.action)}
        pi = self.policy.distribution(self.policy.torso(batch.obs), batch.obs)
        return {"cloning": -pi.log_prob(batch.action).mean()}

    def targets_are_due(self) -> bool:
        return False

    def update(self, batch: ReplayBatch, *inputs: *tuple[()]) -> Tensor:
        self.minimize(self.optimizer, self.loss(batch))
        return torch.zeros_like(batch.weight)  # It has no TD error.
