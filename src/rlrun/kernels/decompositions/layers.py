"""Softmax, layer norm and activations, with their derivatives."""

import math
from collections.abc import Sequence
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


@decomposes("native_layer_norm")
def layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    """The normalised `x`, with the mean and 1 / sqrt(variance + eps) that the backward pass needs."""
    dims = list(range(-len(shape), 0))
    centre = x.mean(dims, keepdim=True)
    scale = ((x - centre).square().mean(dims, keepdim=True) + eps).rsqrt()
    y = (x - centre) * scale
    y = y if weight is None else y * weight
    return y if bias is None else y + bias, centre, scale


@decomposes("native_layer_norm_backward")
def layer_norm_backward(
    grad: Tensor, x: Tensor, shape: Sequence[int], centre: Tensor, scale: Tensor, weight: Tensor | None, *_: Any
) -> Any:
    """The gradients of the input, the weight and the bias."""
    dims = list(range(-len(shape), 0))
    y = (x - centre) * scale
    grad_y = grad if weight is None else grad * weight
    grad_x = scale * (grad_y - grad_y.mean(dims, keepdim=True) - y * (grad_y * y).mean(dims, keepdim=True))
    return grad_x, (grad * y).reshape(-1, *shape).sum(0), grad.reshape(-1, *shape).sum(0)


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
