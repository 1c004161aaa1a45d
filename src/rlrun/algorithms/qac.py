"""Q actor-critic (Sutton et al. 2000): the policy gradient E[grad log pi(a|s) Q(s, a)], with a learned Q.

The critic learns Q^pi from the replay by expected SARSA. The actor's gradient is taken at replayed states, for
actions of the current policy, so it needs no importance weights: summed over all discrete actions, or estimated
from several continuous ones, each with the others' mean value as its baseline. A penalty keeps a continuous policy's
mean within the bounds. With `on_policy_actor` the states are those of the newest rollout, as in the paper's theorem.
"""

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.interfaces import Metrics
from rlrun.models.actor_critic import Actor
from rlrun.models.q_networks import Critics, QNetwork, Target
from rlrun.ops.distributions import Categorical, Distribution, pick
from rlrun.ops.losses import td_loss
from rlrun.replay.base import Sample, Transitions, rollout_transitions
from rlrun.rollout import Obs, Rollout
from rlrun.settings.off_policy import QACSettings


def all_actions_loss(pi: Categorical, q: Tensor) -> Tensor:
    """Return -mean sum_a pi(a|s) Q(s, a), for q [N, A]. Its gradient is minus the exact policy gradient."""
    return -pi.expectation(q).mean()


def sampled_actions_loss(log_prob: Tensor, q: Tensor) -> Tensor:
    """Return -mean log pi(a|s) (Q(s, a) - b) over `M` sampled actions, where b is the others' mean Q. Both: [M, N]."""
    others = (q.sum(0) - q) / (len(q) - 1)
    return -(log_prob * (q - others)).mean()


def bounds_loss(mean: Tensor) -> Tensor:
    """Return mean sum_d max(|mean_d| - 1, 0)^2, which pulls the policy's mean [N, D] back to the action bounds.

    Beyond them every action is clipped alike, so Q gives no direction.
    """
    return (mean.abs() - 1).clamp(min=0).square().sum(-1).mean()


class QAC(OffPolicyAlgorithm[QACSettings, Tensor]):
    """A stochastic actor that follows the policy gradient under one learned critic Q(s, a)."""

    policy: Actor
    critic: nn.Module

    def __init__(self, settings: QACSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.critic = self.make_critic().to(self.device)
        self.target_critic = Target(self.critic)
        self.targets = [self.target_critic]
        self.entropy_coef = context.schedules.add("entropy_coef", settings.entropy_coef)
        self.optimizer = context.optimizer({"actor": self.policy.parameters(), "critic": self.critic.parameters()})
        if settings.on_policy_actor:
            self._update_actor_on = context.compile(self._prepare_and_update_actor, "the on-policy actor's update")

    def make_policy(self) -> Actor:
        """Build the actor: a Gaussian for continuous actions, or a softmax for discrete ones."""
        return Actor(self.context.model, self.context.actions, self.settings.log_std_init)

    def make_critic(self) -> nn.Module:
        """Build the critic: (obs, action [N, D]) to [1, N], or for discrete actions obs to [N, A]."""
        model, actions = self.context.model, self.context.actions
        if actions.kind == "continuous":
            return Critics(model, actions.size, members=1)
        return QNetwork(model, actions.choices[0], role="critic")

    def pi(self, obs: Obs) -> Distribution:
        """Return the policy's distribution at normalised observations [N, ...]."""
        return self.policy.distribution(self.policy.torso(obs), obs)

    def q(self, critic: nn.Module, obs: Obs, action: Tensor) -> Tensor:
        """Return Q(s, a), [N]. A continuous action is clipped first, as it is for the env."""
        if self.context.actions.kind == "continuous":
            return critic(obs, action.clamp(-1, 1))[0]
        return pick(critic(obs), action)

    def td_target(self, batch: ReplayBatch, noise: Tensor) -> Tensor:
        """Return y = r + gamma E[Q_target(s', a')], a' ~ pi, [N]: exactly, or from one continuous action."""
        next_pi = self.pi(batch.next_obs)
        if isinstance(next_pi, Categorical):
            next_value = next_pi.expectation(self.target_critic(batch.next_obs))
        else:
            next_value = self.q(self.target_critic, batch.next_obs, next_pi.sample(noise))
        return batch.reward + batch.discount * next_value

    def critic_loss(self, batch: ReplayBatch, q: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the critic's loss terms by name: mean w (y - Q(s, a))^2. q and target are [N]."""
        return {"critic": td_loss(target - q, batch.weight)}

    def actor_loss(self, batch: ReplayBatch, pi: Distribution, noise: Tensor) -> dict[str, Tensor]:
        """Return the actor's loss terms by name: -E[Q(s, a)] - c H(pi). noise [M, N, D] samples continuous actions."""
        if isinstance(pi, Categorical):
            terms = {"policy": all_actions_loss(pi, self.critic(batch.obs).detach())}
        else:
            with torch.no_grad():
                actions = pi.sample(noise)
                values = torch.stack([self.q(self.critic, batch.obs, action) for action in actions])
            terms = {"policy": sampled_actions_loss(pi.log_prob(actions), values), "bounds": bounds_loss(pi.mode())}
        entropy = pi.entropy().mean()
        self.meter.record("diagnostics", entropy=entropy)
        return terms | {"entropy": -self.entropy_coef * entropy}

    def update_inputs(self, sample: Sample) -> tuple[Tensor]:
        """Return noise [1 + M, N, D], for one action at s' and `M` at s."""
        return (self._action_noise(1 + self.settings.action_samples, len(sample.row)),)

    def update(self, batch: ReplayBatch, *noises: *tuple[Tensor]) -> Tensor:
        next_noise, noise = noises[0][0], noises[0][1:]
        with torch.no_grad():
            target = self.td_target(batch, next_noise)
        q = self.q(self.critic, batch.obs, batch.action)
        self.meter.record("diagnostics", mean_q=q.mean())
        self.minimize(self.optimizer, self.critic_loss(batch, q, target), ["critic"])
        if not self.settings.on_policy_actor:
            self._update_actor(batch, noise)
        return (target - q.detach()).abs()

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        metrics, settings = super().learn(rollout, step), self.settings
        was_random = step - rollout.size * self.context.ranks.count < self.random_steps
        if settings.on_policy_actor and self.updates and not was_random:
            noise = self._action_noise(settings.action_samples, rollout.size)
            self._update_actor_on(rollout_transitions(rollout), noise)
        return metrics

    def _action_noise(self, samples: int, states: int) -> Tensor:
        return self.normal(samples, states, max(self.context.actions.size, 1))

    def _update_actor(self, batch: ReplayBatch, noise: Tensor) -> None:
        self.minimize(self.optimizer, self.actor_loss(batch, self.pi(batch.obs), noise), ["actor"])

    def _prepare_and_update_actor(self, raw: Transitions, noise: Tensor) -> None:
        self._update_actor(self._as_replay_batch(raw), noise)
