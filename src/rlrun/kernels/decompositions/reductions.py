"""Reductions, as sums, maxima and minima."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.table import DECOMPOSITIONS, decomposes

Dims = list[int] | None


def _dims(x: Tensor, dim: Dims) -> list[int]:
    return list(dim or range(x.ndim))


def _count(x: Tensor, dim: Dims) -> int:
    return math.prod(x.shape[d] for d in _dims(x, dim)) if x.ndim else 1


@decomposes("mean")
def mean(x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None) -> Tensor:
    """sum(x) / n."""
    return x.sum(_dims(x, dim), keepdim, dtype=dtype) / _count(x, dim)


@decomposes("var")
def var(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    """sum((x - mean)^2) / (n - correction), where the correction is 1 by default."""
    freedom = max(0, _count(x, dim) - (1 if correction is None else correction))
    return (x - mean(x, dim, keepdim=True)).square().sum(_dims(x, dim), keepdim) / freedom


@decomposes("std")
def std(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    """The square root of `var`."""
    return var(x, dim, correction, keepdim).sqrt()


@decomposes("var_mean")
def var_mean(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Any:
    """The pair `(var, mean)` over the same axes."""
    return var(x, dim, correction, keepdim), mean(x, dim, keepdim)


@decomposes("std_mean")
def std_mean(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Any:
    """The pair `(std, mean)` over the same axes."""
    return std(x, dim, correction, keepdim), mean(x, dim, keepdim)


@decomposes("linalg_vector_norm")
def vector_norm(
    x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    """sum(|x|^p)^(1/p). For p = inf, -inf and 0: the largest |x|, the smallest, and the count of non-zeros."""
    x, dims = x.to(dtype or x.dtype), _dims(x, dim)
    if math.isinf(order):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), dims, keepdim)
    if order == 0:
        return (x != 0).sum(dims, keepdim)
    return x.abs().pow(order).sum(dims, keepdim).pow(1 / order)


@decomposes("logsumexp")
def logsumexp(x: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log(sum(exp(x))), shifted by the maximum so that it cannot overflow."""
    x, dims = x if x.is_floating_point() else x.to(torch.get_default_dtype()), _dims(x, dim)
    peak = x.amax(dims, keepdim=True)
    peak = peak.masked_fill(peak.isinf(), 0)
    total = (x - peak).exp().sum(dims, keepdim=True).log() + peak
    return total if keepdim else total.squeeze(dims)


@decomposes("logaddexp")
def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    """max(a, b) + log(1 + exp(-|a - b|))."""
    return torch.maximum(a, b) + torch.where(a == b, 0, -(a - b).abs()).exp().log1p()


@decomposes("any", "_is_any_true")
def any_(x: Tensor, dim: int | Dims = None, keepdim: bool = False) -> Tensor:
    """Whether the count of non-zero elements is above 0."""
    return (x != 0).sum(dim, keepdim) > 0


@decomposes("all", "_is_all_true")
def all_(x: Tensor, dim: int | Dims = None, keepdim: bool = False) -> Tensor:
    """Whether the count of zero elements is 0."""
    return (x == 0).sum(dim, keepdim) == 0


def _position(extreme: Callable[..., Tensor], x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first NaN, or else of the first extreme value."""
    if dim is None or x.ndim == 0:
        return _position(extreme, x.reshape(-1), 0).reshape([1] * x.ndim if keepdim else [])
    size = x.shape[dim]
    positions = torch.arange(size).view(size, *[1] * (x.ndim - 1 - dim % x.ndim))
    return torch.where((x == extreme(x, dim, True)) | x.isnan(), positions, size).amin(dim, keepdim)


def _extreme(extreme: Callable[..., Tensor], x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    return extreme(x) if dim is None else (extreme(x, dim, keepdim), _position(extreme, x, dim, keepdim))


DECOMPOSITIONS.update(
    argmax=partial(_position, torch.amax),
    argmin=partial(_position, torch.amin),
    max=partial(_extreme, torch.amax),
    min=partial(_extreme, torch.amin),
)
