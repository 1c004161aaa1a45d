"""Joining, padding and indexing, as copies, gathers and scatters."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.table import DECOMPOSITIONS, decomposes


@decomposes("cat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Copy each tensor into its slice of a new one."""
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
    """Concatenate along a new axis."""
    return cat([part.unsqueeze(dim) for part in tensors], dim)


@decomposes("repeat")
def repeat(x: Tensor, repeats: Sequence[int]) -> Tensor:
    """Tile by expanding a new axis before each of the old ones, and copying once."""
    pairs = list(zip(repeats, [1] * (len(repeats) - x.ndim) + list(x.shape), strict=True))
    spaced = x.reshape([n for _, size in pairs for n in (1, size)])
    tiled = spaced.expand([n for pair in pairs for n in pair]).clone(memory_format=torch.contiguous_format)
    return tiled.view([times * size for times, size in pairs])


@decomposes("flip")
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    """Reverse each of `dims` by gathering with descending indices."""
    for dim in dims:
        x = x.index_select(dim, torch.arange(x.shape[dim] - 1, -1, -1))
    return x.clone()


@decomposes("roll")
def roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    """Swap the two parts of each of `dims`, or of all elements in a row."""
    if not dims:
        return roll(x.flatten(), shifts, [0]).view(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        head, tail = x.tensor_split([-shift % max(x.shape[dim], 1)], dim)
        x = cat([tail, head], dim)
    return x


def _diagonals(x: Tensor) -> Tensor:
    """The number of the diagonal that each element of a matrix is on: 0 for the main one, and more above it."""
    return torch.arange(x.shape[-1]) - torch.arange(x.shape[-2])[:, None]


@decomposes("tril")
def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    """Zeros above the diagonal."""
    return x.masked_fill(_diagonals(x) > diagonal, 0)


@decomposes("triu")
def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    """Zeros below the diagonal."""
    return x.masked_fill(_diagonals(x) < diagonal, 0)


@decomposes("diagonal_backward")
def diagonal_backward(grad: Tensor, shape: Sequence[int], offset: int, first: int, second: int) -> Tensor:
    """Zeros of the input's shape, with `grad` on the diagonal."""
    whole = grad.new_zeros(shape)
    whole.diagonal(offset, first, second).copy_(grad)
    return whole


@decomposes("diag_embed")
def diag_embed(x: Tensor, offset: int = 0, first: int = -2, second: int = -1) -> Tensor:
    """Square matrices with the last axis of `x` on a diagonal."""
    side = x.shape[-1] + abs(offset)
    return diagonal_backward(x, [*x.shape[:-1], side, side], offset, -2, -1).movedim((-2, -1), (first, second))


@decomposes("constant_pad_nd")
def pad(x: Tensor, widths: Sequence[int], value: float = 0) -> Tensor:
    """Concatenate constant blocks before and after each padded axis, starting from the last."""
    for dim, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        x = x.movedim(-1 - dim, 0)
        kept = x[max(-before, 0) : len(x) + min(after, 0)]  # a negative width crops
        head, tail = (x.new_full((max(width, 0), *x.shape[1:]), value) for width in (before, after))
        x = cat([head, kept, tail]).movedim(0, -1 - dim)
    return x.clone()


@decomposes("select_backward")
def select_backward(grad: Tensor, shape: Sequence[int], dim: int, index: int) -> Tensor:
    """Zeros of the input's shape, with `grad` at the selected index."""
    whole = grad.new_zeros(shape)
    whole.select(dim, index).copy_(grad)
    return whole


@decomposes("slice_backward")
def slice_backward(grad: Tensor, shape: Sequence[int], dim: int, start: int, end: int, step: int) -> Tensor:
    """Zeros of the input's shape, with `grad` in the slice."""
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
    """A gather whose index is broadcast over the other axes."""
    return x.gather(dim, _spread(index, dim, x.shape))


@decomposes("index_add_")
def index_add_(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    """A scatter-add whose index is broadcast over the other axes."""
    return x.scatter_add_(dim, _spread(index, dim, x.shape), source if alpha == 1 else alpha * source)


@decomposes("index_copy_")
def index_copy_(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A scatter whose index is broadcast over the other axes."""
    return x.scatter_(dim, _spread(index, dim, x.shape), source)


@decomposes("_index_put_impl_")
def index_put_(x: Tensor, indices: Any, values: Tensor, accumulate: bool = False, _unsafe: bool = False) -> Any:
    """Send ATen's internal form of `x[indices] = values` to the public one, which has a lowering."""
    return torch.ops.aten.index_put_(x, indices, values, accumulate)


@decomposes("index_put_")
def fill_by_mask_(x: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Any:
    """`x[mask] = value`, which needs no count of the chosen elements. Other forms are left to the lowering."""
    mask = indices[-1] if indices and all(index is None for index in indices[:-1]) else None
    if mask is None or mask.dtype != torch.bool or values.ndim or values.dtype != x.dtype:
        return NotImplemented
    skipped = len(indices) - 1
    if mask.shape != x.shape[skipped : skipped + mask.ndim]:
        return NotImplemented
    mask = mask[(..., *[None] * (x.ndim - skipped - mask.ndim))]
    return x.copy_(torch.where(mask, x + values if accumulate else values, x))


def one_hot(index: Tensor, num_classes: int = -1) -> Tensor:
    """Scatter ones into zeros. PyTorch's own reads the indices in Python, which cannot be recorded."""
    classes = num_classes if num_classes >= 0 else int(index.max()) + 1
    return index.new_zeros(*index.shape, classes).scatter_(-1, index[..., None], 1)


def _on_a_copy(name: str, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return getattr(torch.ops.aten, name + "_")(x.clone(), *args, **kwargs)


for _name in ("index_add", "index_copy", "index_put", "scatter", "scatter_add"):
    DECOMPOSITIONS[_name] = partial(_on_a_copy, _name)
