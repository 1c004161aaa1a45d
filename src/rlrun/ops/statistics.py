"""Small statistics of a batch."""

from collections.abc import Iterable

import torch
from torch import Tensor

from rlrun.ranks import ALONE, Ranks


def standardize(values: Tensor, ranks: Ranks = ALONE) -> Tensor:
    """Shift and scale to mean 0 and deviation 1, over all `ranks`. A lone value is left as it is."""
    if ranks.count > 1:
        (mean, variance), count = ranks.moments(values.flatten()), values.numel() * ranks.count
        return (values - mean) / ((variance * count / (count - 1)).sqrt() + 1e-8)
    if values.numel() == 1:
        return values
    return (values - values.mean()) / (values.std() + 1e-8)


def explained_variance(prediction: Tensor, target: Tensor) -> Tensor:
    """Return 1 - Var(target - prediction) / Var(target): 1 for a perfect prediction, 0 for a constant one."""
    return 1 - (target - prediction).var(correction=0) / target.var(correction=0).clamp(min=1e-12)


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """Estimate KL(old || new) as mean (r - 1 - log r), for r = new / old at actions sampled from old."""
    return (log_ratio.exp() - 1 - log_ratio).mean()


def joint_norm(tensors: Iterable[Tensor]) -> Tensor:
    """Return the L2 norm of all the tensors as one vector."""
    return torch.stack([tensor.square().sum() for tensor in tensors]).sum().sqrt()
