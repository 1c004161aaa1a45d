"""Layer, batch and group norm, with their derivatives."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from rlrun.kernels.decompositions.table import decomposes


def _moments(x: Tensor, dims: list[int]) -> tuple[Tensor, Tensor]:
    centre = x.mean(dims, keepdim=True)
    return centre, (x - centre).square().mean(dims, keepdim=True)


def _affine(y: Tensor, weight: Tensor | None, bias: Tensor | None = None) -> Tensor:
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


def _input_gradient(grad_y: Tensor, y: Tensor, scale: Tensor, dims: list[int]) -> Tensor:
    """The gradient of x, where y = (x - mean) * scale has zero mean and unit variance over `dims`."""
    return scale * (grad_y - grad_y.mean(dims, keepdim=True) - y * (grad_y * y).mean(dims, keepdim=True))


def _shaped(shape: Sequence[int], *tensors: Tensor | None) -> list[Any]:
    return [None if tensor is None else tensor.reshape(shape) for tensor in tensors]


@decomposes("native_layer_norm")
def layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    """The normalised `x`, with the mean and 1 / sqrt(variance + eps) that the backward pass needs."""
    centre, variance = _moments(x, list(range(-len(shape), 0)))
    scale = (variance + eps).rsqrt()
    return _affine((x - centre) * scale, weight, bias), centre, scale


@decomposes("native_layer_norm_backward")
def layer_norm_backward(
    grad: Tensor, x: Tensor, shape: Sequence[int], centre: Tensor, scale: Tensor, weight: Tensor | None, *_: Any
) -> Any:
    """The gradients of the input, the weight and the bias."""
    y = (x - centre) * scale
    grad_x = _input_gradient(_affine(grad, weight), y, scale, list(range(-len(shape), 0)))
    return grad_x, (grad * y).reshape(-1, *shape).sum(0), grad.reshape(-1, *shape).sum(0)


def _channels(x: Tensor) -> tuple[list[int], list[int]]:
    """For x [N, C, ...]: the shape of one value for each channel, and the other dimensions."""
    return [-1, *[1] * (x.ndim - 2)], [0, *range(2, x.ndim)]


@decomposes("native_batch_norm")
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    """As `layer_norm`, for each channel. Training uses the batch's moments, and moves the running ones to them."""
    shape, dims = _channels(x)
    centre, variance = _moments(x, dims) if training else _shaped(shape, running_mean, running_var)
    scale = (variance + eps).rsqrt()
    y = _affine((x - centre) * scale, *_shaped(shape, weight, bias))
    if not training:
        return y, x.new_empty(0), x.new_empty(0)
    count = x.numel() // x.shape[1]
    for running, moment in ((running_mean, centre), (running_var, variance * count / (count - 1))):
        if running is not None:
            running.copy_(momentum * moment.flatten() + (1 - momentum) * running)
    return y, centre.flatten(), scale.flatten()


@decomposes("native_batch_norm_backward")
def batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    centre: Tensor,
    scale: Tensor,
    training: bool,
    eps: float,
    _wanted: Sequence[bool],
) -> Any:
    """The gradients of the input, the weight and the bias."""
    shape, dims = _channels(x)
    if not training:
        centre, scale = running_mean, (running_var + eps).rsqrt()
    centre, scale, weight = _shaped(shape, centre, scale, weight)
    y, grad_y = (x - centre) * scale, _affine(grad, weight)
    grad_x = _input_gradient(grad_y, y, scale, dims) if training else grad_y * scale
    return grad_x, (grad * y).sum(dims), grad.sum(dims)


@decomposes("native_group_norm")
def group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, count: int, _: int, area: int, groups: int, eps: float
) -> Any:
    """As `layer_norm`, for each sample's groups of channels."""
    grouped = x.reshape(count, groups, -1, area)
    centre, variance = _moments(grouped, [2, 3])
    scale = (variance + eps).rsqrt()
    y = _affine((grouped - centre) * scale, *_shaped([groups, -1, 1], weight, bias))
    return y.reshape(x.shape), centre.flatten(1), scale.flatten(1)


@decomposes("native_group_norm_backward")
def group_norm_backward(
    grad: Tensor,
    x: Tensor,
    centre: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    count: int,
    _channels: int,
    area: int,
    groups: int,
    _wanted: Sequence[bool],
) -> Any:
    """The gradients of the input, the weight and the bias."""
    grad, grouped = _shaped([count, groups, -1, area], grad, x)
    centre, scale = _shaped([count, groups, 1, 1], centre, scale)
    y = (grouped - centre) * scale
    grad_x = _input_gradient(_affine(grad, *_shaped([groups, -1, 1], weight)), y, scale, [2, 3])
    return grad_x.reshape(x.shape), (grad * y).sum([0, 3]).flatten(), grad.sum([0, 3]).flatten()
