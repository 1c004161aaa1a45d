"""Soft Actor-Critic (Haarnoja et al. 2018, arXiv 1812.05905; discrete: Christodoulou 2019, arXiv 1910.07207).

Both forms rest on the soft value V(s) = E[min Q(s, a) - alpha log pi(a|s)], a ~ pi: the critics bootstrap from it
and the actor ascends it. It is estimated from one reparameterised action, or summed exactly over discrete ones.
As in the authors' code, the temperature's loss is linear in log alpha. The discrete entropy target is half a
uniform policy's by default, where the paper has 0.98 of it.

With dropout and layer norm in the critics, 20 of their updates to each of the actor's, and an actor that ascends
their mean, it is DroQ (Hiraoka et al. 2022, arXiv 2110.02034), as in `experiment=droq`.
"""

import math
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.models.actor_critic import Actor
from rlrun.models.bounded_actors import SquashedGaussianActor
from rlrun.models.dropout import add_dropout
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import Critics, QNetwork, Target
from rlrun.models.sde import SquashedSDEActor
from rlrun.ops.distributions import Categorical, pick
from rlrun.ops.losses import td_loss
from rlrun.replay.base import Sample
from rlrun.rollout import Obs
from rlrun.settings.off_policy import SACSettings
from rlrun.spaces import ActionSpec

Critic = Callable[..., Tensor]  # called like the module that `make_critic` builds


def sampled_soft_value(q: Tensor, log_prob: Tensor, alpha: Tensor | float) -> Tensor:
    """Return V = min_k Q_k - alpha log pi, [N], from the values q [K, N] and log_prob [N] of a sampled action."""
    return q.amin(0) - alpha * log_prob


def exact_soft_value(q: Tensor, pi: Categorical, alpha: Tensor | float) -> Tensor:
    """Return V = sum_a pi(a) (min_k Q_k(a) - alpha log pi(a)), [N], from the critics' values q [K, N, A]."""
    return pi.expectation(q.amin(0) - alpha * pi.log_probs)


def temperature_loss(log_alpha: Tensor, entropy: Tensor, target_entropy: Tensor | float) -> Tensor:
    """Return log(alpha) (H - H_target). Descending it raises alpha while the entropy H is below its target."""
    return log_alpha * (entropy.detach() - target_entropy)


def default_target_entropy(actions: ActionSpec, share: float, allowed: Tensor | None = None) -> Tensor | float:
    """Return -D for continuous actions, or else `share` x log(the number of actions that the masks [N, A] allow)."""
    if actions.kind == "continuous":
        return -actions.size
    if allowed is None:
        return share * math.log(actions.choices[0])
    return share * allowed.float().sum(-1).clamp(min=1).log().mean()


class SAC(OffPolicyAlgorithm[SACSettings, Tensor]):
    """A stochastic actor and `K` critics that maximise reward plus alpha times entropy, with alpha tuned or fixed."""

    policy: Actor | SquashedGaussianActor
    critics: nn.Module
    _has_targets: ClassVar[bool] = True

    def __init__(self, settings: SACSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.critics = self.make_critic().to(self.device)
        if settings.critic_dropout and not add_dropout(self.critics, settings.critic_dropout):
            raise Refusal(
                f"algo.critic_dropout={settings.critic_dropout} has no effect, as the critics have no dense layer in "
                "a torso. Give model.critic.hidden a width, or set algo.critic_dropout=0."
            )
        self.targets = []
        if self._has_targets:
            self.target_critics = Target(self.critics)
            self.targets.append(self.target_critics)
        self.log_alpha = nn.Parameter(torch.tensor(settings.temperature, device=self.device).log())
        tuned = {"temperature": [self.log_alpha]} if settings.tune_temperature else {}
        self.optimizer = context.optimizer(
            {"actor": self.policy.parameters(), "critic": self.critics.parameters(), **tuned}
        )

    def make_policy(self) -> Actor | SquashedGaussianActor:
        """Build the actor: the tanh of a Gaussian for continuous actions, or a softmax for discrete ones."""
        model, actions = self.context.model, self.context.actions
        if self.settings.sde:
            held = self.settings.held_steps(self.rollout_steps)
            return SquashedSDEActor(model, actions.size, self.settings.log_std_init, held)
        return SquashedGaussianActor(model, actions.size) if actions.kind == "continuous" else Actor(model, actions)

    def make_critic(self) -> nn.Module:
        """Build the critics as one module: (obs, action [N, D]) to [K, N], or for discrete actions obs to [K, N, A]."""
        model, actions = self.context.model, self.context.actions
        if actions.kind == "continuous":
            return Critics(model, actions.size, self.settings.critics)
        return QNetwork(model, actions.choices[0], members=self.settings.critics, role="critic")

    def parameters_outside_optimizers(self) -> list[Tensor]:
        return [] if self.settings.tune_temperature else [self.log_alpha]

    def _sample_action(self, obs: Obs, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return a reparameterised continuous action [N, D], and its log-probability [N]."""
        assert isinstance(self.policy, SquashedGaussianActor)
        return self.policy.gaussian(obs).squashed_sample(noise)

    def soft_value(self, critics: Critic, obs: Obs, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return the soft value V(s) under these critics, and the policy's entropy, both [N]. noise: [N, D]."""
        alpha = self.log_alpha.detach().exp()
        if isinstance(self.policy, SquashedGaussianActor):
            action, log_prob = self._sample_action(obs, noise)
            return sampled_soft_value(critics(obs, action), log_prob, alpha), -log_prob
        pi = self.policy.distribution(self.policy.torso(obs), obs)
        assert isinstance(pi, Categorical)
        with torch.no_grad():
            q = critics(obs)
        return exact_soft_value(q, pi, alpha), pi.entropy()

    def target_entropy(self, obs: Obs) -> Tensor | float:
        """Return the entropy that the temperature is tuned to keep."""
        if self.settings.target_entropy is not None:
            return self.settings.target_entropy
        return default_target_entropy(self.context.actions, self.settings.target_entropy_share, allowed_actions(obs))

    def start_from(self, state: State) -> None:
        super().start_from(state)
        if self.settings.tune_temperature and "log_alpha" in state and state["log_alpha"].isfinite():
            self.log_alpha.detach().copy_(state["log_alpha"])  # The critics' values hold at this temperature.

    def td_target(self, batch: ReplayBatch, noise: Tensor) -> Tensor:
        """Return y = r + gamma V(s'), [N], with the soft value under the target critics."""
        return batch.reward + batch.discount * self.soft_value(self.target_critics, batch.next_obs, noise)[0]

    def critic_loss(self, batch: ReplayBatch, q: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the critics' loss terms by name: sum_k mean w (y - Q_k(s, a))^2 / 2. q: [K, N]. target: [N]."""
        return {"critic": 0.5 * td_loss(target - q, batch.weight)}

    def actor_loss(self, batch: ReplayBatch, value: Tensor, entropy: Tensor) -> dict[str, Tensor]:
        """Return the actor's loss terms by name: -mean V(s). value and entropy, both [N], come from `soft_value`."""
        return {"actor": -value.mean()}

    def update_inputs(self, sample: Sample) -> tuple[Tensor]:
        """Return noise [2, N, D] for the actions at s' and at s, or only the first if the actor is not due to move."""
        actor_is_due = (self.updates + 1) % self.settings.policy_delay == 0
        return (self.normal(1 + actor_is_due, len(sample.row), max(self.context.actions.size, 1)),)

    def update(self, batch: ReplayBatch, *noises: *tuple[Tensor]) -> Tensor:
        next_noise, *actor_noise = noises[0]
        q, target = self._q_and_target(batch, next_noise)
        self.minimize(self.optimizer, self.critic_loss(batch, q, target), ["critic"])
        self.meter.record("diagnostics", mean_q=q.mean())
        if actor_noise:
            self._improve_policy(batch, *actor_noise)
        return self._absolute_errors(q.detach(), target)

    def _q_and_target(self, batch: ReplayBatch, noise: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            target = self.td_target(batch, noise)
        if self.context.actions.kind == "continuous":
            return self.critics(batch.obs, batch.action), target
        return pick(self.critics(batch.obs), batch.action), target

    def _improve_policy(self, batch: ReplayBatch, noise: Tensor) -> None:
        critics = self.critics if self.settings.actor_value == "min" else self._mean_critic
        value, entropy = self.soft_value(critics, batch.obs, noise)
        self.meter.record("diagnostics", entropy=entropy.mean(), temperature=self.log_alpha.exp())
        self.minimize(self.optimizer, self.actor_loss(batch, value, entropy), ["actor"])
        if self.settings.tune_temperature:
            loss = temperature_loss(self.log_alpha, entropy.mean(), self.target_entropy(batch.obs))
            self.minimize(self.optimizer, {"temperature": loss}, ["temperature"])

    def _mean_critic(self, *inputs: object) -> Tensor:
        """The critics' mean as an ensemble of one, which is its own minimum."""
        return self.critics(*inputs).mean(0, keepdim=True)

    def _absolute_errors(self, q: Tensor, target: Tensor) -> Tensor:
        return (target - q).abs().mean(0)
