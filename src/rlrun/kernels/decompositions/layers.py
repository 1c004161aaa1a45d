"""Softmax, activations and embeddings, with their derivatives."""

import math
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.table import decomposes


@decomposes("_softmax")
def softmax(x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    """exp(x) / sum(exp(x)), shifted by the maximum so that it cannot overflow."""
    weights = (x - x.amax(dim, keepdim=True)).exp()
    return weights / weights.sum(dim, keepdim=True)


@decomposes("_softmax_backward_data")
def softmax_backward(grad: Tensor, output: Tensor, dim: int, _dtype: torch.dtype) -> Tensor:
    """y * (grad - sum(grad * y)), where y is the softmax."""
    return output * (grad - (grad * output).sum(dim, keepdim=True))


@decomposes("_log_softmax")
def log_softmax(x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    """x - log(sum(exp(x))), shifted by the maximum so that it cannot overflow."""
    shifted = x - x.amax(dim, keepdim=True)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


@decomposes("_log_softmax_backward_data")
def log_softmax_backward(grad: Tensor, output: Tensor, dim: int, _dtype: torch.dtype) -> Tensor:
    """grad - softmax(x) * sum(grad)."""
    return grad - output.exp() * grad.sum(dim, keepdim=True)


_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _gelu_gate(x: Tensor, approximate: str) -> Tensor:
    if approximate == "tanh":
        return 0.5 * (1 + torch.tanh(_GELU_SCALE * (x + _GELU_CUBIC * x**3)))
    return 0.5 * (1 + torch.erf(x * math.sqrt(0.5)))


@decomposes("gelu")
def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """x * Phi(x), where Phi is the normal distribution function or its tanh approximation."""
    return x * _gelu_gate(x, approximate)


@decomposes("gelu_backward")
def gelu_backward(grad: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    """grad * (Phi(x) + x * Phi'(x))."""
    gate = _gelu_gate(x, approximate)
    if approximate == "tanh":
        slope = 2 * gate * (1 - gate) * _GELU_SCALE * (1 + 3 * _GELU_CUBIC * x * x)
    else:
        slope = torch.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return grad * (gate + x * slope)


@decomposes("mish")
def mish(x: Tensor) -> Tensor:
    """x * tanh(softplus(x))."""
    return x * torch.nn.functional.softplus(x).tanh()


@decomposes("log_sigmoid_forward")
def log_sigmoid(x: Tensor) -> Any:
    """min(x, 0) - log(1 + exp(-|x|)), and the exp(-|x|) that ATen returns beside it."""
    tail = (-x.abs()).exp()
    return x.clamp(max=0) - tail.log1p(), tail


@decomposes("log_sigmoid_backward")
def log_sigmoid_backward(grad: Tensor, x: Tensor, _tail: Tensor) -> Tensor:
    """grad * sigmoid(-x)."""
    return grad * (-x).sigmoid()


@decomposes("nan_to_num")
def nan_to_num(x: Tensor, nan: float | None = None, high: float | None = None, low: float | None = None) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's limits."""
    if not x.is_floating_point():
        return x.clone()
    limits = torch.finfo(x.dtype)
    capped = x.masked_fill(x.isposinf(), limits.max if high is None else high)
    return capped.masked_fill(x.isneginf(), limits.min if low is None else low).masked_fill(x.isnan(), nan or 0)


@decomposes("glu")
def glu(x: Tensor, dim: int = -1) -> Tensor:
    """a * sigmoid(b), where a and b are the halves of `x`."""
    a, b = x.chunk(2, dim)
    return a * b.sigmoid()


@decomposes("glu_backward")
def glu_backward(grad: Tensor, x: Tensor, dim: int) -> Tensor:
    """The gradients of the two halves, side by side."""
    a, b = x.chunk(2, dim)
    gate = b.sigmoid()
    return torch.cat([grad * gate, grad * a * gate * (1 - gate)], dim)


@decomposes("embedding")
def embedding(weight: Tensor, indices: Tensor, *_: Any) -> Tensor:
    """The rows at `indices`. A negative index is out of range, rather than counted from the end."""
    return weight[indices.masked_fill(indices < 0, len(weight)).flatten()].view(*indices.shape, weight.shape[1])


@decomposes("embedding_dense_backward")
def embedding_backward(grad: Tensor, indices: Tensor, count: int, padding_index: int, by_frequency: bool) -> Any:
    """For each row but the padding's, the sum of the gradients of its uses."""
    if by_frequency:
        return NotImplemented
    width = grad.shape[-1]
    sums = grad.new_zeros(count, width).index_put_((indices.flatten(),), grad.reshape(-1, width), accumulate=True)
    if padding_index >= 0:
        sums[padding_index].zero_()
    return sums
