"""Truncated Quantile Critics (Kuznetsov et al. 2020, arXiv 2005.04269).

It is SAC whose critics each predict quantiles of the return. The target pools the quantiles of all critics and
drops the largest few, which takes the place of the minimum, and the actor ascends the mean of them all. The default
sizes are those of sb3-contrib: two critics of two layers, where the paper has five larger ones. The priority of a
transition, which the paper does not use, is the error of the mean.
"""

from torch import Tensor, nn

from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.sac import SAC, Critic
from rlrun.models.factory import Model
from rlrun.models.inputs import append_action
from rlrun.ops.quantiles import quantile_huber
from rlrun.rollout import Obs
from rlrun.settings.sac_family import TQCSettings


def truncated(quantiles: Tensor, dropped: int) -> Tensor:
    """Pool the critics' quantiles [K, N, M], and drop the largest `dropped` x K of the pool: [N, K (M - dropped)]."""
    critics, _, each = quantiles.shape
    return quantiles.transpose(0, 1).flatten(1).sort().values[:, : critics * (each - dropped)]


def quantile_critic_loss(quantiles: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return the mean of w x the quantile Huber loss, over all axes. quantiles: [K, N, M]. target: [N, M']."""
    return (weight * quantile_huber(quantiles, target).mean(-1)).mean()


class QuantileCritics(nn.Module):
    """`K` networks that each give `M` quantiles of the return of continuous actions [N, D]: returns [K, N, M]."""

    def __init__(self, model: Model, action_size: int, members: int, quantiles: int) -> None:
        super().__init__()
        self.torso = model.torso("critic", action_size=action_size, members=members)
        self.head = model.head(self.torso, quantiles, members=members)

    def forward(self, obs: Obs, action: Tensor) -> Tensor:
        return self.head(self.torso(append_action(obs, action)))


class TQC(SAC):
    """SAC with `K` critics of `M` quantiles each, which learn from a target without its largest quantiles."""

    settings: TQCSettings

    def make_critic(self) -> nn.Module:
        """Build the critics as one module, which maps normalised observations and actions [N, D] to [K, N, M]."""
        context, settings = self.context, self.settings
        return QuantileCritics(context.model, context.actions.size, settings.critics, settings.quantiles)

    def td_target(self, batch: ReplayBatch, noise: Tensor) -> Tensor:
        """Return y_j = r + gamma (z_j - alpha log pi(a'|s')), [N, M'], for each quantile z_j that is kept."""
        action, log_prob = self._sample_action(batch.next_obs, noise)
        kept = truncated(self.target_critics(batch.next_obs, action), self.settings.dropped_quantiles)
        return batch.reward[:, None] + batch.discount[:, None] * (kept - self.log_alpha.exp() * log_prob[:, None])

    def critic_loss(self, batch: ReplayBatch, q: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the critics' loss terms by name: the mean quantile Huber loss. q: [K, N, M]. target: [N, M']."""
        return {"critic": quantile_critic_loss(q, target, batch.weight)}

    def soft_value(self, critics: Critic, obs: Obs, noise: Tensor) -> tuple[Tensor, Tensor]:
        """As SAC's, with the mean of a critic's quantiles as its value."""
        return super().soft_value(lambda *inputs: critics(*inputs).mean(-1), obs, noise)

    def _absolute_errors(self, q: Tensor, target: Tensor) -> Tensor:
        return super()._absolute_errors(q.mean(-1), target.mean(-1))
