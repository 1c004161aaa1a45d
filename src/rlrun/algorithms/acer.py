"""Actor-critic with experience replay, for discrete actions (Wang et al. 2017, arXiv 1611.01224).

It is synchronous: an update takes one segment from each env, or as many from the replay, where a segment may
start at any step. As in OpenAI Baselines, the entropy bonus is inside the trust region.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Algorithm, Context
from rlrun.algorithms.on_policy import values_at_time_limits
from rlrun.interfaces import Metrics, State
from rlrun.models.actor_critic import ActorQCritic
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import Target
from rlrun.ops.distributions import Categorical, mask_actions, pick
from rlrun.ops.returns import discounts, next_values, retrace
from rlrun.ops.statistics import explained_variance
from rlrun.rollout import Obs, Rollout
from rlrun.settings.on_policy import ACERSettings

_TINY = 1e-6  # added to a probability that is divided by


class Segments(NamedTuple):
    """`B` sequences of `T` steps, from the newest rollout or from the replay."""

    obs: Obs  # [T+1, B, ...] raw
    action: Tensor  # [T, B]
    reward: Tensor  # [T, B] raw
    terminated: Tensor  # [T, B]
    truncated: Tensor  # [T, B]
    log_mu: Tensor  # [T, B, A] the policy that acted
    at_limit: Tensor  # [T, B] the value of a truncated episode's last observation


def ascent_direction(pi: Tensor, mu: Tensor, action: Tensor, q: Tensor, q_retrace: Tensor, cap: float) -> Tensor:
    """Each sample's policy gradient g with respect to the probabilities pi, [..., A].

    pi, mu and q are [..., A]; action and q_retrace are [...]. The action taken counts with its ratio rho = pi / mu
    capped at c, and the critic makes up for what the cap cuts off, over all actions.
    """
    value = (pi * q).sum(-1, keepdim=True)
    taken = torch.arange(pi.shape[-1], device=pi.device) == action.unsqueeze(-1)
    truncated = taken * (pi / (mu + _TINY)).clamp(max=cap) * (q_retrace.unsqueeze(-1) - value)
    correction = (pi - cap * mu).clamp(min=0) * (q - value)  # pi [1 - c / rho]+ (Q - V)
    return (truncated + correction) / (pi + _TINY)  # These weigh log pi, whose slope is 1 / pi.


def project(g: Tensor, pi: Tensor, average: Tensor, delta: float) -> Tensor:
    """Return the z nearest to g with k'z <= delta, where k = d KL(average || pi) / d pi. All are [..., A]."""
    k = -average / (pi + _TINY)
    excess = ((k * g).sum(-1, keepdim=True) - delta).clamp(min=0)
    return g - excess / k.square().sum(-1, keepdim=True) * k


class ACER(Algorithm[ACERSettings]):
    """An actor-critic that updates on each rollout, and then about `replay_ratio` times on replayed segments."""

    policy: ActorQCritic

    def __init__(self, settings: ACERSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.average = Target(nn.Sequential(self.policy.torso, self.policy.action_head))
        self.optimizer = context.optimizer(self.policy.parameter_groups())
        self.entropy_coef = context.schedules.add("entropy_coef", settings.entropy_coef)
        extras = {"log_probs": (context.actions.choices, np.float32)}
        self.replay = context.replay(window=settings.rollout_steps, extras=extras)
        self.replay_credit = 0.0  # the part of a replayed update that a fractional ratio has left over
        self._update = context.compile(self.update, "ACER's update")

    def make_policy(self) -> ActorQCritic:
        """Build the actor and its critic Q(s, .), which are one module."""
        return ActorQCritic(self.context.model, self.context.actions, self.settings.shared)

    def loss(self, batch: Segments) -> dict[str, Tensor]:
        """Return the loss's terms by name: -mean z' pi + c_v mean (Q(s, a) - Q_retrace)^2 / 2.

        z is `ascent_direction` plus the entropy's gradient, projected into the trust region and then held fixed.
        """
        settings, shape = self.settings, (len(batch.reward) + 1, -1)
        policy, q = self.policy.evaluate({key: entry.flatten(0, 1) for key, entry in batch.obs.items()})
        value, q = policy.expectation(q).detach().unflatten(0, shape), q.unflatten(0, shape)[:-1]
        policy = Categorical(policy.log_probs.unflatten(0, shape)[:-1])
        q_taken = pick(q, batch.action)
        with torch.no_grad():
            pi, entropy = policy.probs, policy.entropy().mean()
            rho = pick(policy.log_probs - batch.log_mu, batch.action).exp()
            q_retrace = retrace(
                self.reward_normalizer(batch.reward),
                q_taken,
                next_values(value[1:], batch.at_limit, batch.truncated),
                discounts(batch.terminated, batch.truncated, settings.gamma),
                trace=rho.clamp(max=settings.retrace_cap),
            )
            g = ascent_direction(pi, batch.log_mu.exp(), batch.action, q, q_retrace, settings.rho_cap)
            g = g - self.entropy_coef * ((pi + _TINY).log() + 1)  # the entropy's slope
            z = g
            if settings.trust_region is not None:
                average = self.average_policy({key: entry[:-1] for key, entry in batch.obs.items()})
                z = project(g, pi, average.probs, settings.trust_region)
                projected = (z != g).any(-1).float().mean()
                self.meter.record("diagnostics", kl=average.kl(policy).mean(), projected_fraction=projected)
            fit = explained_variance(q_taken, q_retrace)
            self.meter.record("diagnostics", entropy=entropy, mean_q=q_taken.mean(), explained_variance=fit)
        return {
            "policy": -(z * policy.probs).sum(-1).mean(),  # sends z back through the network
            "value": settings.value_coef * 0.5 * (q_taken - q_retrace).square().mean(),
        }

    def average_policy(self, obs: Obs) -> Categorical:
        """The slowly moving policy that the trust region is centred on, at raw observations [T, B, ...]."""
        flat = {key: entry.flatten(0, 1) for key, entry in self.policy.normalizer(obs).items()}
        logits = self.average(flat).unflatten(0, (self.settings.rollout_steps, -1))
        return Categorical.from_logits(mask_actions(logits, allowed_actions(obs)))

    def update(self, batch: Segments) -> None:
        """Take one gradient step, and move the average policy towards the new one."""
        self.minimize(self.optimizer, self.loss(batch))
        if self.settings.trust_region is not None:
            self.average.soft_update(1 - self.settings.average_decay)

    def learn_from(self, rollout: Rollout) -> None:
        """Update once on a rollout, new or replayed."""
        steps = rollout.action, rollout.reward, rollout.terminated, rollout.truncated, rollout.extras["log_probs"]
        self._update(Segments(rollout.obs, *steps, values_at_time_limits(rollout, self.policy)))
        self.updates += 1

    def replays_due(self) -> int:
        """Return how many replayed updates follow this rollout. On average it is `replay_ratio`."""
        if self.settings.poisson:
            return self.context.ranks.first(int(self.rng.poisson(self.settings.replay_ratio)))
        self.replay_credit, count = math.modf(self.replay_credit + self.settings.replay_ratio)
        return int(count)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.learn_from(rollout)
        self.replay.add(rollout)
        for _ in range(self.replays_due() if step >= self.settings.learning_starts and len(self.replay) else 0):
            self.learn_from(self.replay.windows(self.replay.sample(self.context.num_envs)))
        return {"count/replay_size": len(self.replay)}

    def start_from(self, state: State) -> None:
        super().start_from(state)
        self.average.soft_update(1.0)
