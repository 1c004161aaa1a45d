"""Quantile regression, which fits a return distribution by its quantiles (Dabney et al. 2018, arXiv 1710.10044)."""

import torch
from torch import Tensor


def midpoints(count: int, device: torch.device | None = None) -> Tensor:
    """Return the fractions tau_i = (i + 1/2) / count, whose quantiles best stand for a distribution: [count]."""
    return (torch.arange(count, dtype=torch.float32, device=device) + 0.5) / count


def quantile_huber(quantiles: Tensor, targets: Tensor, fractions: Tensor | None = None) -> Tensor:
    """Return each quantile's loss, mean_j |tau_i - 1[u_ij < 0]| huber(u_ij) with u_ij = y_j - theta_i: [..., M].

    quantiles: [..., M], the predictions theta. targets: [..., M'], samples y of the return, in any order.
    fractions: [..., M], each prediction's tau, by default the `midpoints`. Leading axes broadcast.
    QR-DQN and IQN sum the result over its last axis, and TQC averages it.
    """
    if fractions is None:
        fractions = midpoints(quantiles.shape[-1], quantiles.device)
    error = targets[..., None, :] - quantiles[..., None]
    asymmetry = torch.where(error < 0, 1 - fractions[..., None], fractions[..., None])
    return (asymmetry * torch.where(error.abs() <= 1, 0.5 * error.square(), error.abs() - 0.5)).mean(-1)
