"""Proximal Policy Optimization (Schulman et al. 2017, arXiv 1707.06347).

Beyond the paper, as in its reference code: advantages are standardised in each minibatch, the gradient's norm
is clipped, and the value's change may be clipped too. `target_kl` adds an early stop.
"""

import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.on_policy import ActorCriticAlgorithm, Batch, as_batch, shuffled
from rlrun.models.actor_critic import ActorCritic
from rlrun.models.sde import SDEActorCritic
from rlrun.ops.distributions import Distribution
from rlrun.ops.statistics import approximate_kl, explained_variance
from rlrun.rollout import Rollout
from rlrun.settings.on_policy import PPOSettings


def clipped_surrogate_loss(ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """Return -L^CLIP = -mean min(r A, clamp(r, 1 - clip, 1 + clip) A), where r = pi / pi_old has the shape of A."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def value_loss(value: Tensor, target: Tensor, old_value: Tensor, clip: Tensor | None) -> Tensor:
    """Return mean (V - R)^2. With `clip`, each error is at least that of V clamped to within `clip` of V_old."""
    error = (value - target).square()
    if clip is not None:
        clipped = old_value + (value - old_value).clamp(-clip, clip)
        error = torch.maximum(error, (clipped - target).square())
    return error.mean()


class PPO(ActorCriticAlgorithm[PPOSettings]):
    """Takes several epochs of minibatch steps on each rollout, with a loss that keeps pi close to the pi that acted."""

    def __init__(self, settings: PPOSettings, context: Context) -> None:
        super().__init__(settings, context, settings.shared)
        self.optimizer = context.optimizer(self.policy.parameter_groups())
        self.clip = context.schedules.add("clip", settings.clip)
        self.value_clip = context.schedules.add("value_clip", settings.value_clip) if settings.value_clip else None
        self._update = context.compile(self.update, "PPO's update")
        self._kl = context.compile(self.kl, "PPO's KL check")

    def make_policy(self) -> ActorCritic:
        """Build the actor and its critic, which are one module. With `algo.sde`, its noise depends on the state."""
        settings, context = self.settings, self.context
        if not settings.sde:
            return super().make_policy()
        held = settings.held_steps(self.rollout_steps)
        return SDEActorCritic(context.model, context.actions, settings.shared, settings.log_std_init, held)

    def loss(self, batch: Batch, pi: Distribution, value: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name: -L^CLIP + c_v mean (V(s) - R)^2 - c_H mean H(pi).

        pi and value [T, B] are the networks' outputs on the minibatch.
        """
        log_ratio = pi.log_prob(batch.action) - batch.log_prob
        ratio, entropy = log_ratio.exp(), pi.entropy().mean()
        advantage = self._scaled_advantage(batch)
        clip_fraction = ((ratio - 1).abs() > self.clip).float().mean()
        self.meter.record("diagnostics", kl=approximate_kl(log_ratio), clip_fraction=clip_fraction, entropy=entropy)
        return {
            "policy": clipped_surrogate_loss(ratio, advantage, self.clip),
            "value": self.settings.value_coef * value_loss(value, batch.target, batch.value, self.value_clip),
            "entropy": -self.entropy_coef * entropy,
        }

    def update(self, batch: Batch, index: Tensor, roles: tuple[str, ...]) -> None:
        """Take one gradient step of the networks in `roles`, on the minibatch of the sequences numbered `index`."""
        minibatch = batch.take(index)
        pi, value = self.policy.unroll(minibatch.obs, minibatch.first, minibatch.carry)
        self.minimize(self.optimizer, self.loss(minibatch, pi, value), roles)

    @torch.no_grad()
    def kl(self, batch: Batch, index: Tensor) -> Tensor:
        """Estimate KL(pi_old || pi) on a minibatch, for the early stop at `target_kl`."""
        minibatch = batch.take(index)
        pi = self.policy.unroll_actor(minibatch.obs, minibatch.first, minibatch.carry)
        return self.context.ranks.average([approximate_kl(pi.log_prob(minibatch.action) - minibatch.log_prob)])[0]

    def learn(self, rollout: Rollout, step: int) -> None:
        settings = self.settings
        batch = as_batch(rollout, self.advantages(rollout), settings.batch_size if self.policy.recurrent else 1)
        self.meter.record("diagnostics", explained_variance=explained_variance(batch.value, batch.target))

        actor = "shared" if settings.shared else "actor"
        passes = {actor: int(settings.epochs)}
        if not settings.shared:
            passes["critic"] = settings.critic_epochs or passes[actor]
        for epoch in range(max(passes.values())):
            for index in shuffled(batch, settings.batch_size, self.rng):
                if settings.target_kl and epoch < passes[actor] and self._kl(batch, index) > settings.target_kl:
                    passes[actor] = 0  # A separate critic goes on with its own passes.
                if not (roles := tuple(role for role, count in passes.items() if epoch < count)):
                    return
                self._update(batch, index, roles)
                self.updates += 1
