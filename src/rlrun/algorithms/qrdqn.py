"""Quantile regression DQN (Dabney et al. 2018, arXiv 1710.10044).

The network gives a fixed set of quantiles of each action's return, and Q is their mean. The Huber loss has the
threshold 1, as in the paper's QR-DQN-1. Beyond the paper, it has DQN's options, and with prioritized replay a
transition's priority is its loss, as in Dopamine.
"""

import torch
from torch import Tensor, nn

from rlrun.algorithms.distributional import DistributionalDQN, of_action
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.models.return_networks import ReturnNetwork
from rlrun.ops.quantiles import quantile_huber
from rlrun.settings.distributional import QRDQNSettings


class QRDQN(DistributionalDQN[QRDQNSettings]):
    """Fits the quantiles theta_i(s, a) to the samples y_j = r + gamma theta_target_j(s', a*)."""

    def make_critic(self) -> nn.Module:
        """Build the network that maps normalised observations [N, ...] to quantiles [N, A, M]."""
        return ReturnNetwork(self.context.model, self.head_shape, self.settings.quantiles)

    def td_target(self, batch: ReplayBatch) -> Tensor:
        """Return the samples y, [N, M]. The target network chooses a*, or with `double` the online one."""
        next_quantiles = self.target_q(batch.next_obs)
        backup = self.backup(batch, self.policy.q(batch.next_obs) if self.settings.double else next_quantiles)
        return backup.returns(backup.chosen(next_quantiles))

    def update(self, batch: ReplayBatch, *_: Tensor) -> Tensor:
        with torch.no_grad():
            target = self.td_target(batch)
        quantiles = self.policy.q(batch.obs)
        return self.descend(batch, quantiles, quantile_huber(of_action(quantiles, batch.action), target).sum(-1))
