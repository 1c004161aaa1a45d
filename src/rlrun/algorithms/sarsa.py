"""Deep SARSA (Rummery and Niranjan 1994): the TD target takes the action that was really taken next.

It learns the value of the exploring policy. Its transitions come from a replay, so that is the policy of the
last `replay.capacity` steps; a capacity of `algo.train_every` keeps it to the rollout just collected. As in
DQN, the TD target comes from a target network.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.value_based import ValueBased
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_policy import select
from rlrun.ops.distributions import pick
from rlrun.replay.uniform import Sample
from rlrun.settings.off_policy import ValueSettings


def sarsa_value(target_q: Tensor, taken: Tensor, drawn: Tensor, episode_ended: Tensor) -> Tensor:
    """Q(s', a'), [N], of target_q [N, A]. No action followed a truncation, so there a' is one `drawn` anew."""
    return pick(target_q, torch.where(episode_ended, drawn, taken))


class SARSA(ValueBased[ValueSettings]):
    def __init__(self, settings: ValueSettings, context: Context) -> None:
        super().__init__(settings, context, lookahead=1)

    def update_inputs(self, sample: Sample) -> tuple[Tensor, ...]:
        store, steps = self.replay.store, self.settings.n_step
        taken = store.column("action", sample.row + steps, sample.env)
        ended = np.logical_or.reduce(store.column("first", sample.row + np.arange(1, steps + 1)[:, None], sample.env))
        return tuple(map(self.replay.tensor, (taken, ended, self.policy.sample_noise(self.rng, len(taken)))))

    def next_value(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        taken, ended, noise = inputs
        q = self.policy.q(batch.next_obs)
        drawn = select(self.policy.selectors["explore"], q[None], allowed_actions(batch.next_obs), noise, None)
        return sarsa_value(self.target_q(batch.next_obs), taken, drawn, ended)
