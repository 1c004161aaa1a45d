"""Deep Q-learning (Mnih et al. 2015), alone or as an ensemble (Osband et al. 2016, arXiv 1602.04621).

Options: double Q-learning (van Hasselt et al. 2016), a dueling head (Wang et al. 2016) that is linear on the
torso's features rather than two streams, and n-step returns without off-policy correction. An ensemble's members
share convolutions, if there are any, and nothing else; they have no prior networks.
"""

from typing import Any

from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.value_based import ValueBased
from rlrun.models.inputs import allowed_actions
from rlrun.ops.distributions import mask_actions, pick
from rlrun.replay.uniform import Sample
from rlrun.settings.off_policy import DQNSettings, EnsembleSettings


def greedy_value(choosing_q: Tensor, target_q: Tensor, allowed: Tensor | None = None) -> Tensor:
    """The target network's value [..., N] of the action that `choosing_q` rates best. Both are [..., N, A]."""
    return pick(target_q, mask_actions(choosing_q, allowed).argmax(-1))


class DQN(ValueBased[DQNSettings]):
    def __init__(self, settings: DQNSettings, context: Context) -> None:
        ensemble = settings if isinstance(settings, EnsembleSettings) else None
        super().__init__(settings, context, members=ensemble.members if ensemble else None)
        self.masks = None
        if ensemble and ensemble.mask_probability < 1:
            # Which members learn from each slot of the replay: a transition keeps one mask all its life.
            self.masks = self.rng.random((ensemble.members, self.replay.slot_count), "f") < ensemble.mask_probability

    def next_value(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        target_q = self.target_q(batch.next_obs)
        choosing_q = self.policy.q(batch.next_obs) if self.settings.double else target_q
        return greedy_value(choosing_q, target_q, allowed_actions(batch.next_obs))

    def update_inputs(self, sample: Sample) -> tuple[Tensor, ...]:
        if self.masks is None:
            return ()
        return (self.replay.tensor(self.masks[:, self.replay.slots(sample.row, sample.env)]),)

    def update(self, batch: ReplayBatch, *masks: Tensor) -> Tensor:
        return super().update(batch._replace(weight=batch.weight * masks[0]) if masks else batch)
