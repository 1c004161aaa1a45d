"""Munchausen RL (Vieillard et al. 2020, arXiv 2007.14430), an option of DQN, QR-DQN, IQN and Rainbow.

With pi = softmax(Q / T), the TD target becomes r + alpha clip(T log pi(a|s)) + gamma E_pi[Q(s', a') - T log pi(a'|s')].
Both policies come from the target network, except that with `double` the online one gives pi(a'|s'). Of n steps, only
the first gets the bonus, and only the last the entropy.
"""

from torch import Tensor

from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.models.inputs import allowed_actions
from rlrun.ops.distributions import Categorical, mask_actions
from rlrun.settings.backup import BackupSettings


def soft_policy(q: Tensor, allowed: Tensor | None, settings: BackupSettings) -> Categorical:
    """Return pi = softmax(Q / T) over the allowed actions, for values q [..., N, A]."""
    return Categorical.from_logits(mask_actions(q / settings.munchausen_temperature, allowed))


def soft_value(choosing_q: Tensor, target_q: Tensor, allowed: Tensor | None, settings: BackupSettings) -> Tensor:
    """Return E_pi[target_q - T log pi], [..., N], for the soft policy of `choosing_q`. Both are [..., N, A]."""
    pi = soft_policy(choosing_q, allowed, settings)
    return pi.expectation(target_q) + settings.munchausen_temperature * pi.entropy()


def bonus(q: Tensor, batch: ReplayBatch, settings: BackupSettings) -> Tensor:
    """Return alpha max(T log pi(a|s), -clip), [..., N], from the target network's values q [..., N, A] of `obs`."""
    log_pi = soft_policy(q, allowed_actions(batch.obs), settings).log_prob(batch.action)
    return settings.munchausen_alpha * (settings.munchausen_temperature * log_pi).clamp(min=-settings.munchausen_clip)
