"""CrossQ (Bhatt et al. 2024, arXiv 1902.05605).

It is SAC without target networks, kept stable by batch renormalisation before each dense layer of the actor and the
critics. The critics take (s, a) and (s', a') as one batch, so that the two share their statistics. The paper's critics
are 2,048 wide. Here they are 256 wide by default, and 1,024 in the MuJoCo preset. Convolutions and pretrained
encoders are not renormalised.
"""

import torch
from torch import Tensor, nn

from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.sac import SAC, sampled_soft_value
from rlrun.models.actor_critic import Actor
from rlrun.models.batch_renorm import batch_statistics, renormalized
from rlrun.models.bounded_actors import SquashedGaussianActor
from rlrun.settings.sac_family import CrossQSettings


def joint_pass(critics: nn.Module, batch: ReplayBatch, next_action: Tensor) -> tuple[Tensor, Tensor]:
    """Return Q(s, a) and Q(s', a'), both [K, N], from one pass over 2N rows. Only the first has a gradient."""
    obs = {key: torch.cat([entry, batch.next_obs[key]]) for key, entry in batch.obs.items()}
    with batch_statistics(critics):
        q, next_q = critics(obs, torch.cat([batch.action, next_action])).chunk(2, 1)
    return q, next_q.detach()


class CrossQ(SAC):
    """SAC whose renormalised critics bootstrap from themselves. Each network uses batch statistics in its own loss."""

    settings: CrossQSettings
    _has_targets = False

    def make_policy(self) -> Actor | SquashedGaussianActor:
        """Build SAC's actor, with batch renormalisation before each dense layer."""
        return renormalized(super().make_policy(), self.settings.renorm_momentum, self.settings.renorm_warmup)

    def make_critic(self) -> nn.Module:
        """Build SAC's critics, with batch renormalisation before each dense layer."""
        return renormalized(super().make_critic(), self.settings.renorm_momentum, self.settings.renorm_warmup)

    def td_target(self, batch: ReplayBatch, next_value: Tensor) -> Tensor:
        """Return y = r + gamma V(s'), [N]. next_value: the soft value V(s'), [N], from the critics' joint pass."""
        return batch.reward + batch.discount * next_value

    def targets_are_due(self) -> bool:
        return False

    def _q_and_target(self, batch: ReplayBatch, noise: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            next_action, log_prob = self._sample_action(batch.next_obs, noise)
        q, next_q = joint_pass(self.critics, batch, next_action)
        with torch.no_grad():
            return q, self.td_target(batch, sampled_soft_value(next_q, log_prob, self.log_alpha.exp()))

    def _improve_policy(self, batch: ReplayBatch, noise: Tensor) -> None:
        with batch_statistics(self.policy):
            super()._improve_policy(batch, noise)
