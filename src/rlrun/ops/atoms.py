"""Return distributions as probabilities on a fixed grid of atoms (Bellemare et al. 2017, arXiv 1707.06887)."""

from typing import NamedTuple

import torch
from torch import Tensor

_ROUNDING = 1e-5


class Support(NamedTuple):
    """`size` evenly spaced atoms from `low` to `high`."""

    low: float
    high: float
    size: int

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (self.size - 1)

    def atoms(self, device: torch.device) -> Tensor:
        """Return the atoms z, [size]."""
        return self.low + self.spacing * torch.arange(self.size, dtype=torch.float32, device=device)

    def mean(self, logits: Tensor) -> Tensor:
        """Return sum_i z_i softmax(logits)_i: [..., size] to [...]."""
        return (logits.softmax(-1) * self.atoms(logits.device)).sum(-1)

    def project(self, returns: Tensor, probs: Tensor) -> Tensor:
        """Share the probability of each return between the two atoms beside it: [..., M] each to [..., size].

        A return beyond the support counts as its nearer end.
        """
        place = ((returns - self.low) / self.spacing).clamp(0, self.size - 1)
        index = torch.arange(self.size, dtype=torch.float32, device=returns.device)
        shares = (1 - (place[..., None] - index).abs()).clamp(min=0)
        return (probs[..., None] * shares).sum(-2)

    def share_outside(self, returns: Tensor, probs: Tensor) -> Tensor:
        """Return the probability of the returns that `project` clips: [..., M] each to [...]."""
        slack = _ROUNDING * (self.high - self.low)  # A support that just fits maps its end atom onto itself.
        return (probs * ((returns < self.low - slack) | (returns > self.high + slack))).sum(-1)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Return -sum_i m_i log softmax(logits)_i for the target's probabilities m: [..., M] each to [...]."""
    return -(target * logits.log_softmax(-1)).sum(-1)
