"""Self-imitation learning (Oh et al. 2018, arXiv 1806.05635): A2C that also repeats what once went well.

The loss is the paper's, not that of its code, which keeps only episodes with a positive reward. A return that a
time limit cuts short is completed by the critic of that moment: otherwise, where rewards are negative, the last
steps of every failure would look like a success. A recurrent policy reaches each replayed step by running
through the few before it, from the memory that it had there.
"""

from torch import Tensor

from rlrun.algorithms.a2c import A2C
from rlrun.algorithms.base import Context
from rlrun.algorithms.on_policy import values_at_time_limits
from rlrun.interfaces import Metrics, State
from rlrun.ops.losses import policy_gradient_loss, total
from rlrun.replay.finished_steps import FinishedSteps, Outcomes
from rlrun.rollout import Rollout
from rlrun.settings.on_policy import SILSettings


def imitation_losses(
    log_prob: Tensor, value: Tensor, returns: Tensor, weight: Tensor, clip: float | None = None
) -> tuple[Tensor, Tensor]:
    """Return the policy loss -mean w log pi (R - V)+ and the value loss mean w (R - V)+^2 / 2. All are [N].

    (x)+ is max(x, 0). `clip` caps (R - V)+ in both gradients.
    """
    gap = (returns - value).clamp(min=0)
    capped = gap.detach().clamp(max=clip) if clip else gap.detach()
    return policy_gradient_loss(log_prob, weight * capped), (weight * capped * (gap - 0.5 * capped)).mean()


class SIL(A2C[SILSettings]):
    """A2C, followed by updates on replayed steps whose return was higher than the critic expects."""

    def __init__(self, settings: SILSettings, context: Context) -> None:
        super().__init__(settings, context)
        window = settings.sequence_steps if self.policy.recurrent else 1
        self.finished = FinishedSteps(context.replay, settings.gamma, window, self.policy.carry_size)
        self.replay = self.finished.replay
        self.imitation_updates = 0
        self._imitate = context.compile(self.imitate, "self-imitation")

    def reward_scale(self) -> Tensor | float:
        """Return what rewards are now divided by. The replay keeps raw returns, because this number keeps changing."""
        return self.reward_normalizer.scale()

    def imitation_loss(self, batch: Outcomes, log_prob: Tensor, value: Tensor, returns: Tensor) -> dict[str, Tensor]:
        """Return the terms of the loss on replayed steps by name, from `imitation_losses`. The tensors are [N]."""
        settings = self.settings
        policy_loss, value_loss = imitation_losses(log_prob, value, returns, batch.weight, settings.imitation_clip)
        return {
            "imitation_policy": settings.imitation_coef * policy_loss,
            "imitation_value": settings.imitation_coef * settings.imitation_value_coef * value_loss,
        }

    def imitate(self, batch: Outcomes) -> Tensor:
        """Take one gradient step on replayed steps, and return each one's priority max(R - V, 0), [N]."""
        pi, values = self.policy.unroll(batch.obs, batch.first, batch.carry)
        log_prob = pi.log_prob(batch.action.expand(len(values), *batch.action.shape))[-1]
        value, returns = values[-1], batch.returns / self.reward_scale()
        terms = self.imitation_loss(batch, log_prob, value, returns)
        norm = self.optimizer.minimize(total(terms))
        gap = (returns - value.detach()).clamp(min=0)
        self.meter.record("loss", **terms)
        self.meter.record("diagnostics", imitated_fraction=(gap > 0).float().mean(), gradient_norm_imitation=norm)
        return gap

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.finished.add(rollout, values_at_time_limits(rollout, self.policy) * self.reward_scale())
        self.learn_on_policy(rollout)
        can_sample = all(self.context.ranks.gather(self.finished.can_sample()))
        for _ in range(self.settings.imitation_updates if can_sample else 0):
            sample, batch = self.finished.sample(self.settings.batch_size)
            self.replay.update(sample, self._imitate(batch))
            self.imitation_updates += 1
            self.updates += 1
        return {"count/imitation_updates": self.imitation_updates, "count/replay_size": len(self.replay)}

    def prefill(self, state: State, source: str) -> None:
        self.finished.prefill(state["replay"], source)
