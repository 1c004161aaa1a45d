"""Losses that several algorithms have in common."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor

from rlrun.errors import RunFailure


def total(terms: dict[str, Tensor]) -> Tensor:
    """Return the sum of a loss's weighted scalar terms."""
    if not isinstance(terms, Mapping):
        raise RunFailure(f'A loss must return a dict of terms, as in {{"critic": loss}}, not a {type(terms).__name__}.')
    for name, term in terms.items():
        if not isinstance(term, Tensor) or term.numel() != 1:
            found = f"has the shape {list(term.shape)}" if isinstance(term, Tensor) else f"is a {type(term).__name__}"
            raise RunFailure(f"The loss term {name} {found}. It must be a tensor with one value, such as a mean.")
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
