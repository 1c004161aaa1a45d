"""Implicit Q-learning (Kostrikov et al. 2021, arXiv 2110.06169), which never values an action outside the data.

V is an upper expectile of Q over the data's actions, Q bootstraps from V, and the policy clones the actions with
weights that grow with their advantage. The paper scales the rewards of its locomotion tasks, so that the data's
returns span 1000. `return_range` scales the advantages instead, which gives the same weights and leaves the values
in the env's units. The paper has no discrete form: here that is a softmax, with critics that value every action.
"""

import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.offline import OfflineAlgorithm
from rlrun.errors import Refusal
from rlrun.models.actor_critic import Actor
from rlrun.models.gaussian_actor import TanhMeanActor
from rlrun.models.q_networks import Critics, QNetwork, Target
from rlrun.ops.distributions import pick
from rlrun.ops.losses import td_loss
from rlrun.rollout import Obs, Rollout
from rlrun.settings.offline import IQLSettings


def expectile_loss(error: Tensor, expectile: float) -> Tensor:
    """Return |expectile - 1[u < 0]| u^2 for each u = Q - V of `error`."""
    return torch.where(error < 0, 1 - expectile, expectile) * error.square()


def advantage_weights(advantage: Tensor, beta: Tensor | float, max_weight: float) -> Tensor:
    """Return min(exp(beta A), max_weight) for each advantage."""
    return (beta * advantage).clamp(max=math.log(max_weight)).exp()


def episode_returns(reward: Tensor, ended: Tensor) -> Tensor:
    """Return the sum of rewards [T] in each of the episodes that end where `ended` [T] is set."""
    totals = reward.double().cumsum(0)[ended]
    return totals.diff(prepend=totals.new_zeros(1))


class IQL(OfflineAlgorithm[IQLSettings]):
    """`K` critics Q, a state value V, and a policy that is extracted by advantage-weighted regression."""

    policy: Actor | TanhMeanActor

    def __init__(self, settings: IQLSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.critics = self.make_critic().to(self.device)
        self.value = self.make_value().to(self.device)
        self.target_critics = Target(self.critics)
        self.targets = [self.target_critics]
        self.advantage_scale = torch.ones((), device=self.device)
        networks = {"actor": self.policy, "critic": self.critics, "value": self.value}
        self.optimizer = context.optimizer({role: network.parameters() for role, network in networks.items()})

    def make_policy(self) -> Actor | TanhMeanActor:
        """Build the actor: a Gaussian around a tanh for continuous actions, or a softmax for discrete ones."""
        model, actions = self.context.model, self.context.actions
        return TanhMeanActor(model, actions.size) if actions.kind == "continuous" else Actor(model, actions)

    def make_critic(self) -> nn.Module:
        """Build the critics as one module: (obs, action [N, D]) to [K, N], or for discrete actions obs to [K, N, A]."""
        model, actions = self.context.model, self.context.actions
        if actions.kind == "continuous":
            return Critics(model, actions.size, self.settings.critics)
        return QNetwork(model, actions.choices[0], members=self.settings.critics, role="critic")

    def make_value(self) -> nn.Module:
        """Build V, which maps normalised observations to [N, 1]."""
        return QNetwork(self.context.model, 1, role="critic")

    def fill_replay(self, rollouts: Iterable[Rollout]) -> None:
        """Store the data, and set `advantage_scale` from the returns of its whole episodes."""
        rewards, ends, whole = [], [], []

        def noted() -> Iterator[Rollout]:
            for rollout in rollouts:
                rewards.append(rollout.reward.flatten())
                ends.append(rollout.first[1:].flatten())
                whole.append(rollout.extras["ends_whole_episode"].flatten())
                yield rollout

        super().fill_replay(noted())
        if (wanted := self.settings.return_range) is not None:
            ended = torch.cat(ends)
            returns = episode_returns(self.reward_normalizer(torch.cat(rewards)), ended)[torch.cat(whole)[ended]]
            if not len(returns) or not (span := returns.max() - returns.min()):
                raise Refusal(f"algo.return_range={wanted:g} needs whole episodes whose returns differ. Drop it.")
            self.advantage_scale.copy_(wanted / span)

    def q_of(self, critics: nn.Module, batch: ReplayBatch) -> Tensor:
        """Return these critics' values of the data's actions, [K, N]."""
        if self.context.actions.kind == "continuous":
            return critics(batch.obs, batch.action)
        return pick(critics(batch.obs), batch.action)

    def log_prob(self, obs: Obs, action: Tensor) -> Tensor:
        """Return log pi(a|s), [N]."""
        if isinstance(self.policy, TanhMeanActor):
            return self.policy.gaussian(obs).log_prob(action)
        return self.policy.distribution(self.policy.torso(obs), obs).log_prob(action)

    def value_loss(self, batch: ReplayBatch, error: Tensor) -> dict[str, Tensor]:
        """Return V's loss terms by name: the mean expectile loss of error = min_k Q_target_k(s, a) - V(s), [N]."""
        return {"expectile": (batch.weight * expectile_loss(error, self.settings.expectile)).mean()}

    def actor_loss(self, batch: ReplayBatch, advantage: Tensor) -> dict[str, Tensor]:
        """Return the actor's loss terms by name: -mean min(exp(beta A), max_weight) log pi(a|s). advantage: [N]."""
        weights = advantage_weights(advantage, self.settings.beta * self.advantage_scale, self.settings.max_weight)
        self.meter.record("diagnostics", advantage_weight=weights.mean())
        return {"actor": -(batch.weight * weights * self.log_prob(batch.obs, batch.action)).mean()}

    def td_target(self, batch: ReplayBatch) -> Tensor:
        """Return y = r + gamma V(s'), [N]."""
        return batch.reward + batch.discount * self.value(batch.next_obs)[:, 0]

    def critic_loss(self, batch: ReplayBatch, q: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the critics' loss terms by name: sum_k mean w (y - Q_k(s, a))^2. q: [K, N]. target: [N]."""
        return {"critic": td_loss(target - q, batch.weight)}

    def update(self, batch: ReplayBatch, *inputs: *tuple[()]) -> Tensor:
        with torch.no_grad():
            least_q = self.q_of(self.target_critics, batch).amin(0)
        self.minimize(self.optimizer, self.value_loss(batch, least_q - self.value(batch.obs)[:, 0]), ["value"])

        with torch.no_grad():  # Both with the new V.
            advantage, target = least_q - self.value(batch.obs)[:, 0], self.td_target(batch)
        self.minimize(self.optimizer, self.actor_loss(batch, advantage), ["actor"])

        q = self.q_of(self.critics, batch)
        self.meter.record("diagnostics", mean_q=q.mean())
        self.minimize(self.optimizer, self.critic_loss(batch, q, target), ["critic"])
        return (target - q.detach()).abs().mean(0)
