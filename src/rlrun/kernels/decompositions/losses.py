"""The losses of `torch.nn.functional`, with their derivatives."""

from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.layers import log_sigmoid
from rlrun.kernels.decompositions.table import decomposes

_NONE, _MEAN, _SUM = range(3)  # ATen's codes for `reduction`


def _reduced(loss: Tensor, reduction: int) -> Tensor:
    return loss if reduction == _NONE else loss.mean() if reduction == _MEAN else loss.sum()


def _chained(grad: Tensor, slope: Tensor, reduction: int) -> Tensor:
    return slope * (grad / slope.numel() if reduction == _MEAN else grad)


@decomposes("mse_loss")
def mse_loss(x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor:
    """(x - target)^2."""
    return _reduced((x - target).square(), reduction)


@decomposes("mse_loss_backward")
def mse_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    """grad * 2 (x - target)."""
    return _chained(grad, 2 * (x - target), reduction)


@decomposes("huber_loss")
def huber_loss(x: Tensor, target: Tensor, reduction: int = _MEAN, delta: float = 1.0) -> Tensor:
    """e^2 / 2 where e = |x - target| is below delta, else delta * (e - delta / 2)."""
    error = (x - target).abs()
    return _reduced(torch.where(error < delta, 0.5 * error * error, delta * (error - 0.5 * delta)), reduction)


@decomposes("huber_loss_backward")
def huber_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    """grad * clip(x - target, -delta, delta)."""
    return _chained(grad, (x - target).clamp(-delta, delta), reduction)


@decomposes("smooth_l1_loss")
def smooth_l1_loss(x: Tensor, target: Tensor, reduction: int = _MEAN, beta: float = 1.0) -> Tensor:
    """The Huber loss divided by beta, or |x - target| if beta is 0."""
    return huber_loss(x, target, reduction, beta) / beta if beta else _reduced((x - target).abs(), reduction)


@decomposes("smooth_l1_loss_backward")
def smooth_l1_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    """grad * clip((x - target) / beta, -1, 1), or grad * sign(x - target) if beta is 0."""
    return _chained(grad, ((x - target) / beta).clamp(-1, 1) if beta else (x - target).sign(), reduction)


@decomposes("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    x: Tensor, target: Tensor, weight: Tensor | None = None, pos_weight: Tensor | None = None, reduction: int = _MEAN
) -> Tensor:
    """-weight * (pos_weight * target * log(p) + (1 - target) * log(1 - p)), where p = sigmoid(x)."""
    log_p = log_sigmoid(x)[0]
    loss = (1 - target) * x - (log_p if pos_weight is None else log_p * ((pos_weight - 1) * target + 1))
    return _reduced(loss if weight is None else loss * weight, reduction)


def _class_weights(x: Tensor, target: Tensor, weight: Tensor | None, ignored: int) -> tuple[Tensor, Tensor]:
    """For log-probabilities [..., classes]: each target as an index [..., 1], and its weight [...]."""
    counts = target != ignored
    index = torch.where(counts, target, 0).long().reshape(*x.shape[:-1], 1)
    weights = counts.to(x.dtype) if weight is None else weight.expand_as(x).gather(-1, index)[..., 0] * counts
    return index, weights.reshape(x.shape[:-1])


@decomposes("nll_loss_forward")
def nll_loss(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int) -> Any:
    """-weight[target] * x[target], whose mean is weighted, and the sum of the weights."""
    index, weights = _class_weights(x, target, weight, ignored)
    loss = torch.where((target == ignored).view_as(weights), 0, -weights * x.gather(-1, index)[..., 0])
    total = weights.sum()
    return loss.sum() / total if reduction == _MEAN else _reduced(loss, reduction), total


@decomposes("nll_loss_backward")
def nll_loss_backward(
    grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int, total: Tensor
) -> Tensor:
    """-grad * weight[target] at each target, and zeros elsewhere."""
    index, weights = _class_weights(x, target, weight, ignored)
    slope = -weights * (grad / total if reduction == _MEAN else grad)
    chosen = (torch.arange(x.shape[-1]) == index) & (target != ignored).view_as(index)
    return torch.where(chosen, slope[..., None], 0)
