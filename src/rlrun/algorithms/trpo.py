"""Trust Region Policy Optimization (Schulman et al. 2015, arXiv 1502.05477), in its single-path form.

Advantages come from GAE and a separate critic, which takes plain gradient steps. As in the authors' code, the
Fisher matrix is damped, and a step must gain a share of the improvement that the gradient promised.
"""

import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.on_policy import ActorCriticAlgorithm, Batch, as_batch, shuffled
from rlrun.ops.distributions import Distribution
from rlrun.ops.losses import total
from rlrun.ops.statistics import explained_variance, standardize
from rlrun.optim.trust_region import Product, fisher_product, flat_gradient, line_search, natural_step
from rlrun.rollout import Rollout
from rlrun.settings.on_policy import TRPOSettings


def surrogate_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor) -> Tensor:
    """Return -mean A pi / pi_old. All three tensors have one shape."""
    return -((log_prob - old_log_prob).exp() * advantage).mean()


class TRPO(ActorCriticAlgorithm[TRPOSettings]):
    """Moves the actor along the natural gradient, as far as a line search finds KL(pi_old || pi) <= `max_kl`."""

    def __init__(self, settings: TRPOSettings, context: Context) -> None:
        super().__init__(settings, context, shared=False)
        groups = self.policy.parameter_groups()
        self.actor_parameters = [parameter for parameter in groups["actor"] if parameter.requires_grad]
        self.optimizer = context.optimizer({"critic": groups["critic"]})
        self._update_critic = context.compile(self.update_critic, "TRPO's critic update")

    def parameters_outside_optimizers(self) -> list[Tensor]:
        return list(self.actor_parameters)

    def pi(self, batch: Batch) -> Distribution:
        """Return the present policy's distribution on the batch."""
        return self.policy.unroll_actor(batch.obs, batch.first, batch.carry)

    def loss(self, batch: Batch, pi: Distribution) -> dict[str, Tensor]:
        """Return the actor's loss terms by name: -mean A pi / pi_old - c_H mean H(pi)."""
        advantage = standardize(batch.advantage) if self.settings.normalize_advantages else batch.advantage
        return {
            "policy": surrogate_loss(pi.log_prob(batch.action), batch.log_prob, advantage),
            "entropy": -self.entropy_coef * pi.entropy().mean(),
        }

    def critic_loss(self, batch: Batch, value: Tensor) -> dict[str, Tensor]:
        """Return the critic's loss terms by name: mean (V(s) - R)^2, for value [T, B]."""
        return {"value": (value - batch.target).square().mean()}

    def fisher(self, batch: Batch, pi: Distribution) -> Product:
        """Return the function v -> (F + damping I) v, for the Fisher matrix F of `pi`, the policy on the batch."""
        if self.settings.fisher_stride > 1:
            # At random, since every n-th step would be the same few envs whenever n divides their number.
            count = -(-batch.first.numel() // self.settings.fisher_stride)
            pi = self.pi(batch.take(next(shuffled(batch, count, self.rng))))
        return fisher_product(pi.detach().kl(pi).mean(), self.actor_parameters, self.settings.damping)

    def update_actor(self, batch: Batch) -> None:
        """Find the natural step by conjugate gradients, and shrink it until it gains enough within the KL bound."""
        settings, pi = self.settings, self.pi(batch)
        old_pi = pi.detach()
        terms = self.loss(batch, pi)
        old_loss = total(terms)
        extra_gradients = self.optimizer.extra_gradients(old_loss)
        gradient = -flat_gradient(old_loss, self.actor_parameters)
        step = natural_step(self.fisher(batch, pi), gradient, settings.max_kl, settings.cg_steps)
        promised = gradient @ step
        kl = torch.zeros_like(promised)  # of the step that is accepted

        @torch.no_grad()
        def acceptable(fraction: float) -> bool:
            new_pi = self.pi(batch)
            gain, distance = old_loss - sum(self.loss(batch, new_pi).values()), old_pi.kl(new_pi).mean()
            if accepted := bool(distance <= settings.max_kl and gain > settings.acceptance_ratio * fraction * promised):
                kl.copy_(distance)
            return accepted

        fractions = (settings.line_search_shrink**k for k in range(settings.line_search_steps))
        taken = kl.new_tensor(line_search(self.actor_parameters, step, fractions, acceptable))
        self.optimizer.apply_extra(extra_gradients)  # Only now, or the line search would count its gain.
        self.meter.record("loss", **terms)
        self.meter.record(
            "diagnostics", kl=kl, step_fraction=taken, entropy=old_pi.entropy().mean(), gradient_norm=gradient.norm()
        )

    def update_critic(self, batch: Batch, index: Tensor) -> None:
        """Take one gradient step of the critic, on the minibatch of the sequences numbered `index`."""
        minibatch = batch.take(index)
        value = self.policy.unroll_critic(minibatch.obs, minibatch.first, minibatch.carry)
        terms = self.critic_loss(minibatch, value)
        self.meter.record("loss", **terms)
        self.meter.record("diagnostics", gradient_norm_critic=self.optimizer.minimize(total(terms)))

    def learn(self, rollout: Rollout, step: int) -> None:
        batch = as_batch(rollout, self.advantages(rollout), longest=1)
        self.meter.record("diagnostics", explained_variance=explained_variance(batch.value, batch.target))
        self.update_actor(batch)
        self.updates += 1
        for _ in range(self.settings.critic_epochs):
            for index in shuffled(batch, self.settings.batch_size, self.rng):
                self._update_critic(batch, index)
                self.updates += 1
