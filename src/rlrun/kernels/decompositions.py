"""Composite ATen operators written in terms of simpler ones.

Each function takes the operator's arguments and returns new tensors, or NotImplemented to leave the call to
`lowering`. The recorder gives the results the dtype and layout that PyTorch's own operator would.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

Dims = list[int] | None
Function = TypeVar("Function", bound=Callable[..., Any])

DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}


def decomposes(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DECOMPOSITIONS.update(dict.fromkeys(names, function))
        return function

    return register


# Matrix products


@decomposes("bmm")
def bmm(a: Tensor, b: Tensor) -> Any:
    if a.dtype == torch.float32 and a.shape[2] > 1:
        return NotImplemented
    return a * b if a.shape[2] == 1 else (a[..., None] * b[:, None]).sum(2)


@decomposes("mm")
def mm(a: Tensor, b: Tensor) -> Tensor:
    return torch.bmm(a[None], b[None])[0]


@decomposes("mv")
def mv(matrix: Tensor, vector: Tensor) -> Tensor:
    return mm(matrix, vector[:, None])[:, 0]


@decomposes("dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum()


@decomposes("addmm", "addmv", "baddbmm")
def add_product(bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    product = a @ b if alpha == 1 else alpha * (a @ b)
    return product if beta == 0 else torch.add(product, bias, alpha=beta)


# Reductions


def _dims(x: Tensor, dim: Dims) -> list[int]:
    return list(dim or range(x.ndim))


def _count(x: Tensor, dim: Dims) -> int:
    return math.prod(x.shape[d] for d in _dims(x, dim)) if x.ndim else 1


@decomposes("mean")
def mean(x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None) -> Tensor:
    return x.sum(_dims(x, dim), keepdim, dtype=dtype) / _count(x, dim)


@decomposes("var")
def var(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    freedom = max(0, _count(x, dim) - (1 if correction is None else correction))
    return (x - mean(x, dim, keepdim=True)).square().sum(_dims(x, dim), keepdim) / freedom


@decomposes("std")
def std(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    return var(x, dim, correction, keepdim).sqrt()


@decomposes("var_mean")
def var_mean(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Any:
    return var(x, dim, correction, keepdim), mean(x, dim, keepdim)


@decomposes("std_mean")
def std_mean(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Any:
    return std(x, dim, correction, keepdim), mean(x, dim, keepdim)


@decomposes("linalg_vector_norm")
def vector_norm(
    x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    x, dims = x.to(dtype or x.dtype), _dims(x, dim)
    if math.isinf(order):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), dims, keepdim)
    if order == 0:
        return (x != 0).sum(dims, keepdim)
    return x.abs().pow(order).sum(dims, keepdim).pow(1 / order)


@decomposes("logsumexp")
def logsumexp(x: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    dims = _dims(x, dim)
    peak = x.amax(dims, keepdim=True)
    peak = peak.masked_fill(peak.isinf(), 0)
    total = (x - peak).exp().sum(dims, keepdim=True).log() + peak
    return total if keepdim else total.squeeze(dims)


@decomposes("logaddexp")
def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(a, b) + torch.where(a == b, 0, -(a - b).abs()).exp().log1p()


@decomposes("any")
def any_(x: Tensor, dim: int | Dims = None, keepdim: bool = False) -> Tensor:
    return (x != 0).sum(dim, keepdim) > 0


@decomposes("all")
def all_(x: Tensor, dim: int | Dims = None, keepdim: bool = False) -> Tensor:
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


# Layers


@decomposes("_softmax")
def softmax(x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    weights = (x - x.amax(dim, keepdim=True)).exp()
    return weights / weights.sum(dim, keepdim=True)


@decomposes("_softmax_backward_data")
def softmax_backward(grad: Tensor, output: Tensor, dim: int, _dtype: torch.dtype) -> Tensor:
    return output * (grad - (grad * output).sum(dim, keepdim=True))


@decomposes("_log_softmax")
def log_softmax(x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    shifted = x - x.amax(dim, keepdim=True)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


@decomposes("_log_softmax_backward_data")
def log_softmax_backward(grad: Tensor, output: Tensor, dim: int, _dtype: torch.dtype) -> Tensor:
    return grad - output.exp() * grad.sum(dim, keepdim=True)


@decomposes("native_layer_norm")
def layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    dims = list(range(-len(shape), 0))
    centre = x.mean(dims, keepdim=True)
    scale = ((x - centre).square().mean(dims, keepdim=True) + eps).rsqrt()
    y = (x - centre) * scale
    y = y if weight is None else y * weight
    return y if bias is None else y + bias, centre, scale


@decomposes("native_layer_norm_backward")
def layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: Sequence[int],
    centre: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    *_: Any,
) -> Any:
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
    return x * _gelu_gate(x, approximate)


@decomposes("gelu_backward")
def gelu_backward(grad: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    gate = _gelu_gate(x, approximate)
    if approximate == "tanh":
        slope = 2 * gate * (1 - gate) * _GELU_SCALE * (1 + 3 * _GELU_CUBIC * x * x)
    else:
        slope = torch.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return grad * (gate + x * slope)


@decomposes("mish")
def mish(x: Tensor) -> Tensor:
    return x * torch.nn.functional.softplus(x).tanh()


@decomposes("log_sigmoid_forward")
def log_sigmoid(x: Tensor) -> Any:
    tail = (-x.abs()).exp()
    return x.clamp(max=0) - tail.log1p(), tail


@decomposes("log_sigmoid_backward")
def log_sigmoid_backward(grad: Tensor, x: Tensor, _tail: Tensor) -> Tensor:
    return grad * (-x).sigmoid()


@decomposes("nan_to_num")
def nan_to_num(x: Tensor, nan: float | None = None, high: float | None = None, low: float | None = None) -> Tensor:
    if not x.is_floating_point():
        return x.clone()
    limits = torch.finfo(x.dtype)
    capped = x.masked_fill(x.isposinf(), limits.max if high is None else high)
    return capped.masked_fill(x.isneginf(), limits.min if low is None else low).masked_fill(x.isnan(), nan or 0)


# Losses

_NONE, _MEAN, _SUM = range(3)  # ATen's codes for `reduction`


def _reduced(loss: Tensor, reduction: int) -> Tensor:
    return loss if reduction == _NONE else loss.mean() if reduction == _MEAN else loss.sum()


def _chained(grad: Tensor, slope: Tensor, reduction: int) -> Tensor:
    return slope * (grad / slope.numel() if reduction == _MEAN else grad)


@decomposes("mse_loss")
def mse_loss(x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor:
    return _reduced((x - target).square(), reduction)


@decomposes("mse_loss_backward")
def mse_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _chained(grad, 2 * (x - target), reduction)


@decomposes("huber_loss")
def huber_loss(x: Tensor, target: Tensor, reduction: int = _MEAN, delta: float = 1.0) -> Tensor:
    error = (x - target).abs()
    return _reduced(torch.where(error < delta, 0.5 * error * error, delta * (error - 0.5 * delta)), reduction)


@decomposes("huber_loss_backward")
def huber_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    return _chained(grad, (x - target).clamp(-delta, delta), reduction)


@decomposes("smooth_l1_loss")
def smooth_l1_loss(x: Tensor, target: Tensor, reduction: int = _MEAN, beta: float = 1.0) -> Tensor:
    return huber_loss(x, target, reduction, beta) / beta if beta else _reduced((x - target).abs(), reduction)


@decomposes("smooth_l1_loss_backward")
def smooth_l1_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    return _chained(grad, ((x - target) / beta).clamp(-1, 1) if beta else (x - target).sign(), reduction)


@decomposes("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    log_p = log_sigmoid(x)[0]
    loss = (1 - target) * x - (log_p if pos_weight is None else log_p * ((pos_weight - 1) * target + 1))
    return _reduced(loss if weight is None else loss * weight, reduction)


# Moving data


@decomposes("cat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = [part for part in tensors if part.shape != (0,)] or [tensors[0]]  # ATen lets these match any shape
    shape, sizes = list(parts[0].shape), [part.shape[dim] for part in parts]
    shape[dim] = sum(sizes)
    dtype = parts[0].dtype
    for part in parts:
        dtype = torch.promote_types(dtype, part.dtype)
    joined = torch.empty(shape, dtype=dtype)
    for place, part in zip(joined.split_with_sizes(sizes, dim), parts, strict=True):
        place.copy_(part)
    return joined


@decomposes("stack")
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat([part.unsqueeze(dim) for part in tensors], dim)


@decomposes("repeat")
def repeat(x: Tensor, repeats: Sequence[int]) -> Tensor:
    pairs = list(zip(repeats, [1] * (len(repeats) - x.ndim) + list(x.shape), strict=True))
    spaced = x.reshape([n for _, size in pairs for n in (1, size)])
    tiled = spaced.expand([n for pair in pairs for n in pair]).clone(memory_format=torch.contiguous_format)
    return tiled.view([times * size for times, size in pairs])


@decomposes("flip")
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims:
        x = x.index_select(dim, torch.arange(x.shape[dim] - 1, -1, -1))
    return x.clone()


@decomposes("constant_pad_nd")
def pad(x: Tensor, widths: Sequence[int], value: float = 0) -> Tensor:
    for dim, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        x = x.movedim(-1 - dim, 0)
        kept = x[max(-before, 0) : len(x) + min(after, 0)]  # a negative width crops
        head, tail = (x.new_full((max(width, 0), *x.shape[1:]), value) for width in (before, after))
        x = cat([head, kept, tail]).movedim(0, -1 - dim)
    return x.clone()


@decomposes("select_backward")
def select_backward(grad: Tensor, shape: Sequence[int], dim: int, index: int) -> Tensor:
    whole = grad.new_zeros(shape)
    whole.select(dim, index).copy_(grad)
    return whole


@decomposes("slice_backward")
def slice_backward(grad: Tensor, shape: Sequence[int], dim: int, start: int, end: int, step: int) -> Tensor:
    whole = grad.new_zeros(shape)
    whole.movedim(dim, 0)[start:end:step].copy_(grad.movedim(dim, 0))
    return whole


def _spread(index: Tensor, dim: int, shape: Sequence[int]) -> Tensor:
    """A list of indices along `dim`, in the form that `gather` and `scatter` take."""
    sizes = list(shape)
    sizes[dim] = index.numel()
    return index.reshape(-1, *[1] * (len(shape) - 1 - dim % len(shape))).expand(sizes).long()


@decomposes("index_select")
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return x.gather(dim, _spread(index, dim, x.shape))


@decomposes("index_add_")
def index_add_(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    return x.scatter_add_(dim, _spread(index, dim, x.shape), source if alpha == 1 else alpha * source)


@decomposes("index_copy_")
def index_copy_(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return x.scatter_(dim, _spread(index, dim, x.shape), source)


@decomposes("_index_put_impl_")
def index_put_(x: Tensor, indices: Any, values: Tensor, accumulate: bool = False, _unsafe: bool = False) -> Any:
    return torch.ops.aten.index_put_(x, indices, values, accumulate)


def one_hot(index: Tensor, num_classes: int = -1) -> Tensor:
    classes = num_classes if num_classes >= 0 else int(index.max()) + 1
    return index.new_zeros(*index.shape, classes).scatter_(-1, index[..., None], 1)


def _on_a_copy(name: str, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return getattr(torch.ops.aten, name + "_")(x.clone(), *args, **kwargs)


for _name in ("index_add", "index_copy", "index_put", "scatter", "scatter_add"):
    DECOMPOSITIONS[_name] = partial(_on_a_copy, _name)
