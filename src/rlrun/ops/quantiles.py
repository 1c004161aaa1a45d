"""Quantile regression, which fits a return distribution by its quantiles (Dabney et al. 2018, arXiv 1710.10044)."""

from collections.abc import Callable

import torch
from torch import Tensor


def midpoints(count: int, device: torch.device | None = None) -> Tensor:
    """Return the fractions tau_i = (i + 1/2) / count, whose quantiles best stand for a distribution: [count]."""
    return (torch.arange(count, dtype=torch.float32, device=device) + 0.5) / count


def quantile_huber(quantiles: Tensor, targets: Tensor, fractions: Tensor | None = None) -> Tensor:
    """Return each quantile's loss, mean_j |tau_i - 1[u_ij < 0]| huber(u_ij) with u_ij = y_j - theta_i: [..., M].

    quantiles: [..., M], the predictions theta. targets: [..., M'], samples y of the return, in any order.
    fractions: [..., M], each prediction's tau, by default the `midpoints`. Leading axes broadcast.
    QR-DQN and IQN sum the result over its last axis, and TQC averages it. Only `quantiles` get a gradient.
    """
    if fractions is None:
        fractions = midpoints(quantiles.shape[-1], quantiles.device)
    leading = torch.broadcast_shapes(quantiles.shape[:-1], targets.shape[:-1], fractions.shape[:-1])
    # The batch's axes go last, where a compiled loop is long enough to vectorise.
    theta, y, tau = (
        each.detach().expand(*leading, -1).movedim(-1, 0).contiguous() for each in (quantiles, targets, fractions)
    )

    def mean_over_targets(term: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        error = y - theta[:, None]
        asymmetry = torch.where(error < 0, 1 - tau[:, None], tau[:, None])
        return (asymmetry * term(error, error.clamp(-1, 1))).mean(1).movedim(0, -1)

    # The slope is written out, so that no tensor of all M x M' pairs is kept for the backward pass.
    loss = mean_over_targets(lambda error, clipped: clipped * (error - clipped / 2))
    slope = mean_over_targets(lambda error, clipped: -clipped)
    return loss + slope * (quantiles - quantiles.detach())
