"""Sorting of many short rows, such as a batch of quantiles."""

import math
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.table import decomposes

# Comparing all pairs has no branch to mispredict, and vectorises across rows. Beyond these limits ATen's sort wins.
_LONGEST_ROW, _FEWEST_ROWS = 128, 16


@decomposes("sort")
def sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    """Send each element to its rank: how many come before it. Ties keep their order, and NaN is largest."""
    size = x.shape[dim] if x.ndim else 0
    if x.dtype != torch.float32 or not 0 < size <= _LONGEST_ROW or x.numel() < _FEWEST_ROWS * size:
        return NotImplemented
    columns, sign = x.movedim(dim, 0).contiguous(), -1 if descending else 1
    position = torch.arange(size).view(size, *[1] * (x.ndim - 1)).expand_as(columns)
    key = sign * torch.where(columns.isnan(), math.inf, columns)
    tie_break = position + torch.where(columns.isnan(), float(sign * size), 0.0)
    wins_tie = torch.where(tie_break < tie_break[:, None], 1.0, 0.0)
    rank = torch.where(key < key[:, None], 1.0, torch.where(key == key[:, None], wins_tie, 0.0)).sum(1).long()
    return tuple(
        torch.empty_like(columns, dtype=each.dtype).scatter_(0, rank, each).movedim(0, dim)
        for each in (columns, position)
    )
