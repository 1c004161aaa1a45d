"""TD3+BC (Fujimoto and Gu 2021, arXiv 2106.06860): TD3 on fixed data, with an actor that also clones its actions.

States are standardised by the data's mean and deviation through `env.normalize_obs`. That clips them at 10
deviations, where the paper adds 1e-3 to the deviation.
"""

from torch import Tensor

from rlrun.algorithms.bc import cloning_error
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.algorithms.offline import OfflineAlgorithm
from rlrun.algorithms.td3 import TD3
from rlrun.settings.offline import TD3BCSettings


def scale_free_value(q: Tensor) -> Tensor:
    """Return mean Q / mean |Q| for values [N], with the divisor held fixed, so that the rewards' units cancel."""
    return q.mean() / q.detach().abs().mean().clamp(min=1e-8)


class TD3BC(OfflineAlgorithm[TD3BCSettings, Tensor, bool], TD3):
    """TD3's networks and critics' loss, with an actor that stays near the data. `algo=td3` can continue it online."""

    settings: TD3BCSettings

    def actor_loss(self, batch: ReplayBatch, action: Tensor) -> dict[str, Tensor]:
        """Return the terms -alpha mean Q_1(s, mu(s)) / mean |Q_1|, and mean (mu(s) - a)^2. action: mu(s), [N, D]."""
        value = scale_free_value(self.critics(batch.obs, action)[0])
        return {"actor": -self.settings.alpha * value, "cloning": cloning_error(action, batch.action)}
