"""Implicit quantile networks (Dabney et al. 2018, arXiv 1806.06923), with the risk-neutral policy.

The network gives the quantile of each action's return at any fraction, and learns from fractions drawn anew for each
transition. Unlike in the paper, one draw of fractions chooses the next actions of a whole batch, and an evaluation
averages over evenly spaced ones, so that a greedy policy is deterministic. As in Dopamine, the cosines' frequencies
start at 1, where the paper's start at 0. It has DQN's options, and with prioritized replay a transition's priority is
its loss.
"""

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms.distributional import DistributionalDQN, of_action
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.models.return_networks import ImplicitQuantileNetwork
from rlrun.ops.quantiles import quantile_huber
from rlrun.replay.base import Sample
from rlrun.settings.distributional import IQNSettings


class IQN(DistributionalDQN[IQNSettings]):
    """Fits the quantiles Z(s, a, tau_i) to the samples y_j = r + gamma Z_target(s', a*, tau_j), for uniform tau."""

    def make_critic(self) -> nn.Module:
        """Build the network that maps normalised observations [N, ...] and fractions [N, M] to quantiles [N, A, M]."""
        settings = self.settings
        return ImplicitQuantileNetwork(self.context.model, self.head_shape, settings.cosines, settings.acting_quantiles)

    def td_target(self, batch: ReplayBatch, fractions: Tensor, acting: Tensor) -> Tensor:
        """Return the samples y at `fractions`, [N, M']. The mean over the fractions `acting`, [1, K], chooses a*."""
        chooser = self.policy.q if self.settings.double else self.target_q
        backup = self.backup(batch, chooser(batch.next_obs, acting), acting)
        return backup.returns(backup.chosen(self.target_q(batch.next_obs, fractions)))

    def update_inputs(self, sample: Sample) -> tuple[Tensor, ...]:
        """Draw the fractions of the predictions, of the targets, and of the choice of the next action."""
        settings, count = self.settings, len(sample.row)
        shapes = (count, settings.quantiles), (count, settings.target_quantiles), (1, settings.acting_quantiles)
        return tuple(self.replay.tensor(self.rng.random(shape, np.float32)) for shape in shapes)

    def update(self, batch: ReplayBatch, *draws: Tensor) -> Tensor:
        fractions, target_fractions, acting = draws
        with torch.no_grad():
            target = self.td_target(batch, target_fractions, acting)
        quantiles = self.policy.q(batch.obs, fractions)
        losses = quantile_huber(of_action(quantiles, batch.action), target, fractions).sum(-1)
        return self.descend(batch, quantiles, losses)
