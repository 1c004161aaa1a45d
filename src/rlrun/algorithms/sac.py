"""Soft Actor-Critic (Haarnoja et al. 2018, arXiv 1812.05905; discrete: Christodoulou 2019, arXiv 1910.07207).

Both forms rest on the soft value V(s) = E[min Q(s, a) - alpha log pi(a|s)], a ~ pi: the critics bootstrap from it
and the actor ascends it. It is estimated from one reparameterised action, or summed exactly over discrete ones.
As in the authors' code, the temperature's loss is linear in log alpha. The discrete entropy target is half a
uniform policy's by default, where the paper has 0.98 of it.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.interfaces import State
from rlrun.models.actor_critic import Actor
from rlrun.models.bounded_actors import SquashedGaussianActor
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import Critics, QNetwork, Target
from rlrun.ops.distributions import Categorical, pick
from rlrun.ops.losses import td_loss
from rlrun.replay.uniform import Sample
from rlrun.rollout import Obs
from rlrun.settings.off_policy import SACSettings
from rlrun.spaces import ActionSpec


def sampled_soft_value(q: Tensor, log_prob: Tensor, alpha: Tensor | float) -> Tensor:
    """V [N], from the critics' values [K, N] of an action drawn from the policy with this log_prob [N]."""
    return q.amin(0) - alpha * log_prob


def exact_soft_value(q: Tensor, pi: Categorical, alpha: Tensor | float) -> Tensor:
    """V [N], from the critics' values [K, N, A]. The minimum is taken for each action, before the mean."""
    return pi.expectation(q.amin(0) - alpha * pi.log_probs)


def temperature_loss(log_alpha: Tensor, entropy: Tensor, target_entropy: Tensor | float) -> Tensor:
    """Descending it raises alpha while the entropy is below its target."""
    return log_alpha * (entropy.detach() - target_entropy)


def default_target_entropy(actions: ActionSpec, share: float, allowed: Tensor | None = None) -> Tensor | float:
    """For discrete actions, a share of the most that a policy can have: under masks [N, A], that is less."""
    if actions.kind == "continuous":
        return -actions.size
    if allowed is None:
        return share * math.log(actions.choices[0])
    return share * allowed.float().sum(-1).clamp(min=1).log().mean()


class SAC(OffPolicyAlgorithm[SACSettings]):
    policy: Actor | SquashedGaussianActor
    critics: QNetwork | Critics

    def __init__(self, settings: SACSettings, context: Context) -> None:
        super().__init__(settings, context)
        model, actions = context.model, context.actions
        if actions.kind == "continuous":
            self.policy = SquashedGaussianActor(model, actions.size)
            self.critics = Critics(model, actions.size, settings.critics)
        else:
            self.policy = Actor(model, actions)
            self.critics = QNetwork(model, actions.choices[0], members=settings.critics, role="critic")
        self.policy.to(self.device)
        self.target_critics = Target(self.critics.to(self.device))
        self.targets = [self.target_critics]
        self.log_alpha = nn.Parameter(torch.tensor(settings.temperature, device=self.device).log())
        tuned = {"temperature": [self.log_alpha]} if settings.tune_temperature else {}
        self.optimizer = context.optimizer(
            {"actor": self.policy.parameters(), "critic": self.critics.parameters(), **tuned}
        )

    def parameters_outside_optimizers(self) -> list[Tensor]:
        return [] if self.settings.tune_temperature else [self.log_alpha]

    def soft_value(self, critics: nn.Module, obs: Obs, noise: Tensor) -> tuple[Tensor, Tensor]:
        """V(s) under these critics, and the policy's entropy: both [N]."""
        alpha = self.log_alpha.detach().exp()
        if isinstance(self.policy, SquashedGaussianActor):
            action, log_prob = self.policy.gaussian(obs).squashed_sample(noise)
            return sampled_soft_value(critics(obs, action), log_prob, alpha), -log_prob
        pi = self.policy.distribution(self.policy.torso(obs), obs)
        assert isinstance(pi, Categorical)
        with torch.no_grad():
            q = critics(obs)
        return exact_soft_value(q, pi, alpha), pi.entropy()

    def target_entropy(self, obs: Obs) -> Tensor | float:
        if self.settings.target_entropy is not None:
            return self.settings.target_entropy
        return default_target_entropy(self.context.actions, self.settings.target_entropy_share, allowed_actions(obs))

    def start_from(self, state: State) -> None:
        super().start_from(state)
        if self.settings.tune_temperature and "log_alpha" in state and state["log_alpha"].isfinite():
            self.log_alpha.detach().copy_(state["log_alpha"])  # The critics' values hold at this temperature.

    def update_inputs(self, sample: Sample) -> tuple[Tensor]:
        return (self.normal(2, len(sample.row), max(self.context.actions.size, 1)),)

    def update(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        next_noise, noise = inputs[0]
        with torch.no_grad():
            target = batch.reward + batch.discount * self.soft_value(self.target_critics, batch.next_obs, next_noise)[0]
        if isinstance(self.critics, Critics):
            q = self.critics(batch.obs, batch.action)
        else:
            q = pick(self.critics(batch.obs), batch.action)
        self.minimize(self.optimizer, {"critic": 0.5 * td_loss(target - q, batch.weight)}, ["critic"])

        value, entropy = self.soft_value(self.critics, batch.obs, noise)
        self.meter.record("diagnostics", mean_q=q.mean(), entropy=entropy.mean(), temperature=self.log_alpha.exp())
        self.minimize(self.optimizer, {"actor": -value.mean()}, ["actor"])
        if self.settings.tune_temperature:
            loss = temperature_loss(self.log_alpha, entropy.mean(), self.target_entropy(batch.obs))
            self.minimize(self.optimizer, {"temperature": loss}, ["temperature"])
        return (target - q.detach()).abs().mean(0)
