"""Batch renormalisation (Ioffe 2017, arXiv 1702.03275), in the form that CrossQ gives it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from rlrun.models.encoder import Encoder
from rlrun.models.layers import EnsembleLinear

M = TypeVar("M", bound=nn.Module)

EPS = 1e-3
MAX_RATIO, MAX_OFFSET = 3.0, 5.0  # the paper's r_max and d_max


class BatchRenorm(nn.Module):
    """Standardises features [..., F], or [K, N, F] for each of `members`, then scales and shifts them.

    It uses the running statistics, whatever the module's mode, except within `batch_statistics`. There it gives
    r (x - mean) / std + d, where the constants r and d take the batch's statistics to the running ones, within
    limits. For the first `warmup` such passes r is 1 and d is 0, which is batch norm.
    """

    running_mean: Tensor
    running_var: Tensor
    passes: Tensor

    def __init__(self, width: int, momentum: float, warmup: int, members: int | None = None) -> None:
        super().__init__()
        shape = (width,) if members is None else (members, 1, width)
        self.momentum, self.warmup, self.members = momentum, warmup, members
        self.uses_batch = False
        self.weight, self.bias = nn.Parameter(torch.ones(shape)), nn.Parameter(torch.zeros(shape))
        self.register_buffer("running_mean", torch.zeros(shape))
        self.register_buffer("running_var", torch.ones(shape))
        self.register_buffer("passes", torch.zeros((), dtype=torch.int64))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.weight.dtype)  # Under precision=bf16 too, the statistics are float32.
        if not self.uses_batch:
            return (inputs - self.running_mean) * (self.weight * (self.running_var + EPS).rsqrt()) + self.bias
        rows, keepdim = ([-2], True) if self.members else (list(range(inputs.ndim - 1)), False)
        mean = inputs.mean(rows, keepdim)
        centred = inputs - mean
        var = centred.square().mean(rows, keepdim)
        ratio, offset = self._correct_and_track(mean.detach(), var.detach())
        # The factors are gathered first, so that the whole batch takes one multiplication and one addition.
        return centred * (self.weight * ratio * (var + EPS).rsqrt()) + (self.weight * offset + self.bias)

    def _correct_and_track(self, mean: Tensor, var: Tensor) -> tuple[Tensor, Tensor]:
        """Return r and d for a batch with these statistics, and then move the running ones toward them."""
        running_std, is_warm = (self.running_var + EPS).sqrt(), self.passes >= self.warmup
        ratio = ((var + EPS).sqrt() / running_std).clamp(1 / MAX_RATIO, MAX_RATIO)
        offset = ((mean - self.running_mean) / running_std).clamp(-MAX_OFFSET, MAX_OFFSET)
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(var, self.momentum)
        self.passes.add_(1)
        return torch.where(is_warm, ratio, 1), torch.where(is_warm, offset, 0)


def renormalized(network: M, momentum: float, warmup: int) -> M:
    """Put a `BatchRenorm` before each dense layer of a network, in place. An encoder stays as it was pretrained."""
    pretrained = {part for encoder in network.modules() if isinstance(encoder, Encoder) for part in encoder.modules()}
    for parent in [part for part in network.modules() if part not in pretrained]:
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                renorm = BatchRenorm(layer.in_features, momentum, warmup)
            elif isinstance(layer, EnsembleLinear):
                renorm = BatchRenorm(layer.weight.shape[1], momentum, warmup, members=len(layer.weight))
            else:
                continue
            setattr(parent, name, nn.Sequential(renorm, layer))
    return network


@contextmanager
def batch_statistics(network: nn.Module) -> Iterator[None]:
    """Within this, each `BatchRenorm` of a network uses its batch's statistics, and moves its running ones."""
    layers = [layer for layer in network.modules() if isinstance(layer, BatchRenorm)]
    for layer in layers:
        layer.uses_batch = True
    try:
        yield
    finally:
        for layer in layers:
            layer.uses_batch = False
