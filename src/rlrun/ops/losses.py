"""Losses that several algorithms have in common."""

from typing import Literal

import torch
from torch import Tensor


def total(terms: dict[str, Tensor]) -> Tensor:
    """Return the sum of a loss's weighted scalar terms."""
    return torch.stack(list(terms.values())).sum()


def td_error(q_taken: Tensor, td_target: Tensor, td_rate: float) -> Tensor:
    """Return alpha (y - Q), for the TD target y and alpha = `td_rate`. All tensors have one shape.

    It is the distance from Q to the fixed point (1 - alpha) Q + alpha y, so its slope in Q is -1 for any alpha.
    """
    return torch.lerp(q_taken.detach(), td_target, td_rate) - q_taken


def td_loss(error: Tensor, weight: Tensor, kind: Literal["huber", "squared"] = "squared") -> Tensor:
    """Return mean w L(error) for TD errors [N], summed over the members or critics if they are [K, N].

    L(e) is e^2, or for `huber` e^2 / 2 where |e| <= 1 and |e| - 1/2 beyond. The sum gives each member the gradient
    that it would have alone.
    """
    each = error.square()
    if kind == "huber":
        each = torch.where(error.abs() <= 1, 0.5 * each, error.abs() - 0.5)
    return (weight * each).mean(-1).sum()


def policy_gradient_loss(log_prob: Tensor, advantage: Tensor) -> Tensor:
    """Return -mean A log pi(a|s), with the advantage A held fixed (Williams 1992). Both have one shape."""
    return -(advantage.detach() * log_prob).mean()
