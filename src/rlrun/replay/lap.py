"""Loss-adjusted prioritized replay (Fujimoto et al. 2020, arXiv 2007.06049).

Under the Huber loss, sampling in proportion to max(|TD error|, 1)^alpha needs no importance weights.
"""

import numpy as np
from torch import Tensor

from rlrun.interfaces import State
from rlrun.replay.base import Sample
from rlrun.replay.prioritized import PrioritizedReplay
from rlrun.settings.td7 import LAPSettings


class LAPReplay(PrioritizedReplay):
    """Samples window i in proportion to max(|TD error_i|, floor)^alpha.

    A new window gets the largest priority so far. Every `refresh_every` updates that is taken afresh from the stored
    windows, so that one early, huge error does not favour the newest for the rest of the run.
    """

    settings: LAPSettings
    updates = 0

    def priority(self, error: np.ndarray) -> np.ndarray:
        return np.maximum(error, self.floor)

    def update(self, sample: Sample, errors: Tensor) -> None:
        super().update(sample, errors)
        self.updates += 1
        if self.alpha and self.updates % self.settings.refresh_every == 0:
            self.max_priority = float(self.tree.leaves.max()) ** (1 / self.alpha)

    def state_dict(self) -> State:
        return super().state_dict() | {"updates": self.updates}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.updates = state["updates"]
