"""Q actor-critic (Sutton et al. 2000): the policy gradient E[grad log pi(a|s) Q(s, a)], with a learned Q.

The critic learns Q^pi from the replay by expected SARSA. The actor's gradient is taken at replayed states, for
actions of the current policy, so it needs no importance weights: summed over all discrete actions, or estimated
from several continuous ones, each with the others' mean value as its baseline. A penalty keeps a continuous policy's
mean within the bounds.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.actor_critic import Actor
from rlrun.models.q_networks import Critics, QNetwork, Target
from rlrun.ops.distributions import Categorical, Distribution, pick
from rlrun.ops.losses import td_loss
from rlrun.replay.uniform import Sample
from rlrun.rollout import Obs
from rlrun.settings.off_policy import QACSettings


def all_actions_loss(pi: Categorical, q: Tensor) -> Tensor:
    """Its gradient is the exact policy gradient under the values q [N, A], negated."""
    return -pi.expectation(q).mean()


def sampled_actions_loss(log_prob: Tensor, q: Tensor) -> Tensor:
    """The same from `M` actions drawn at each state. Both are [M, N]."""
    others = (q.sum(0) - q) / (len(q) - 1)
    return -(log_prob * (q - others)).mean()


def bounds_loss(mean: Tensor) -> Tensor:
    """Pulls a mean [N, D] back to the bounds. Beyond them every action is clipped alike, and Q gives no direction."""
    return (mean.abs() - 1).clamp(min=0).square().sum(-1).mean()


class QAC(OffPolicyAlgorithm[QACSettings]):
    policy: Actor
    critic: QNetwork | Critics

    def __init__(self, settings: QACSettings, context: Context) -> None:
        super().__init__(settings, context)
        model, actions = context.model, context.actions
        self.policy = Actor(model, actions, settings.log_std_init).to(self.device)
        if actions.kind == "continuous":
            self.critic = Critics(model, actions.size, members=1)
        else:
            self.critic = QNetwork(model, actions.choices[0], role="critic")
        self.target_critic = Target(self.critic.to(self.device))
        self.targets = [self.target_critic]
        self.entropy_coef = context.schedules.add("entropy_coef", settings.entropy_coef)
        self.optimizer = context.optimizer({"actor": self.policy.parameters(), "critic": self.critic.parameters()})

    def pi(self, obs: Obs) -> Distribution:
        return self.policy.distribution(self.policy.torso(obs), obs)

    def q(self, critic: nn.Module, obs: Obs, action: Tensor) -> Tensor:
        """Q(s, a), [N]. A continuous action counts as the env receives it: clipped."""
        return critic(obs, action.clamp(-1, 1))[0] if isinstance(self.critic, Critics) else pick(critic(obs), action)

    def update_inputs(self, sample: Sample) -> tuple[Tensor]:
        return (self.normal(1 + self.settings.action_samples, len(sample.row), max(self.context.actions.size, 1)),)

    def update(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        next_noise, noise = inputs[0][0], inputs[0][1:]
        with torch.no_grad():
            next_pi = self.pi(batch.next_obs)
            if isinstance(next_pi, Categorical):
                next_value = next_pi.expectation(self.target_critic(batch.next_obs))
            else:
                next_value = self.q(self.target_critic, batch.next_obs, next_pi.sample(next_noise))
        q = self.q(self.critic, batch.obs, batch.action)
        error = batch.reward + batch.discount * next_value - q
        self.minimize(self.optimizer, {"critic": td_loss(error, batch.weight)}, ["critic"])

        pi = self.pi(batch.obs)
        if isinstance(pi, Categorical):
            terms = {"policy": all_actions_loss(pi, self.critic(batch.obs).detach())}
        else:
            with torch.no_grad():
                actions = pi.sample(noise)  # [M, N, D]
                values = torch.stack([self.q(self.critic, batch.obs, action) for action in actions])
            terms = {"policy": sampled_actions_loss(pi.log_prob(actions), values), "bounds": bounds_loss(pi.mode())}
        entropy = pi.entropy().mean()
        self.meter.record("diagnostics", mean_q=q.mean(), entropy=entropy)
        self.minimize(self.optimizer, terms | {"entropy": -self.entropy_coef * entropy}, ["actor"])
        return error.detach().abs()
