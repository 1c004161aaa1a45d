"""Actor-critic with a Kronecker-factored trust region (Wu et al. 2017, arXiv 1708.05144).

A2C's gradient is multiplied by K-FAC's inverse Fisher matrix, and the step is shortened to a bound on its KL. The
critic counts as a Gaussian of unit variance. Separate networks each have their own bound.

Damping is added to the Kronecker product, not to its factors, and counts as curvature in the bound. As in the
authors' code, the bounded steps are then smoothed by momentum.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.algorithms.a2c import A2CObjective
from rlrun.algorithms.base import Context
from rlrun.algorithms.on_policy import Batch, as_batch
from rlrun.ops.losses import total
from rlrun.ops.statistics import joint_norm
from rlrun.optim.gradients import differentiate
from rlrun.optim.kfac import KFAC
from rlrun.optim.rules import Rule
from rlrun.rollout import Rollout
from rlrun.settings.on_policy import ACKTRSettings

LOG_STD_FISHER = 2.0  # a Gaussian's Fisher information about its log-deviation, whatever the state


def joint_log_likelihood(log_prob: Tensor, value: Tensor, noise: Tensor) -> Tensor:
    """Return log p(a, v | s) up to a constant, for the action taken and v sampled from N(V(s), 1). All: [T, B]."""
    return log_prob - 0.5 * ((value + noise).detach() - value).square()


def step_size(natural: Sequence[Tensor], gradients: Sequence[Tensor], max_kl: float, largest: Tensor) -> Tensor:
    """min(largest, sqrt(2 max_kl / d' F d)) for the natural gradient d = F^-1 g, where d' F d is d' g."""
    curvature = torch.stack([(d * g).sum() for d, g in zip(natural, gradients, strict=True)]).sum()
    return torch.minimum(largest, (2 * max_kl / curvature.clamp(min=1e-20)).sqrt())


def gradient_scale(size: Tensor, rule: Rule[Any]) -> Tensor:
    """The factor on a direction with which `rule` takes a step of this size along it."""
    # The rule multiplies by its rate, and its momentum sums steps where their mean is wanted.
    return size / rule.lr.clamp(min=1e-20) * (1 - float(rule.settings.momentum))


class ACKTR(A2CObjective[ACKTRSettings]):
    """Descends A2C's loss, -mean A log pi + c_v mean (V - R)^2 - c_H mean H(pi), by one K-FAC step a rollout."""

    def __init__(self, settings: ACKTRSettings, context: Context) -> None:
        super().__init__(settings, context)
        known: dict[Tensor, float] = {}
        if context.actions.size:
            known[self.policy.log_std] = LOG_STD_FISHER
        self.kfac = KFAC(self.policy, settings.statistics_decay, settings.damping, known)
        self._measure = context.compile(self.measure, "ACKTR's gradient")
        self._descend = context.compile(self.descend, "ACKTR's step")

    def measure(self, batch: Batch, noise: Tensor) -> dict[str, tuple[Tensor, ...]]:
        """Add the batch to the Fisher statistics, and return the loss's gradients by role."""
        with self.kfac.watching() as passes:
            pi, value = self.policy.unroll(batch.obs, batch.first, batch.carry)
        self.kfac.observe(passes, joint_log_likelihood(pi.log_prob(batch.action), value, noise))
        terms = self.loss(batch, pi, value)
        self.meter.record("loss", **terms)
        loss = total(terms)
        extra_gradients = self.optimizer.extra_gradients(loss)
        gradients = {
            role: differentiate(loss, rule.parameters, retain_graph=True) for role, rule in self.optimizer.rules.items()
        }
        if extra_gradients:  # No curvature is known for them, so their step is bounded as if F were the identity.
            plain, rule = list(extra_gradients.values()), next(iter(self.optimizer.rules.values()))
            scale = gradient_scale(step_size(plain, plain, self.settings.max_kl, largest=rule.lr), rule)
            self.optimizer.apply_extra({path: scale * gradient for path, gradient in extra_gradients.items()})
        return gradients

    @torch.no_grad()
    def descend(self, gradients: dict[str, tuple[Tensor, ...]]) -> None:
        """Step along each role's natural gradient, no further than its KL bound and learning rate allow."""
        settings = self.settings
        for role, rule in self.optimizer.rules.items():
            max_kl = (settings.critic_max_kl if role == "critic" else None) or settings.max_kl
            natural = self.kfac.solve(rule.parameters, gradients[role])
            size = step_size(natural, gradients[role], max_kl, largest=rule.lr)
            scale = gradient_scale(size, rule)
            self.optimizer.apply([scale * direction for direction in natural], (role,))
            norm = joint_norm(gradients[role])
            suffix = "_critic" if role == "critic" else ""
            self.meter.record("diagnostics", **{f"step_size{suffix}": size, f"gradient_norm{suffix}": norm})

    def learn(self, rollout: Rollout, step: int) -> None:
        batch = as_batch(rollout, self.advantages(rollout), rollout.length)
        gradients = self._measure(batch, self.normal(*batch.value.shape))
        if self.updates % self.settings.invert_every == 0:
            self.kfac.invert()
        self._descend(gradients)
        self.updates += 1
