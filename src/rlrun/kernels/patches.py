"""Convolutions that compute each distinct patch of a batch once.

Atari frames repeat themselves: most of a frame is background, and most of the rest is as in other frames.
Equal patches give equal activations, and a patch of the next layer is equal wherever the patches under it are.
So each layer's distinct patches are numbered, and only they are multiplied by the weights. Going back, the
gradients of a patch's copies add up. This is the dense arithmetic with its sums in another order.

A layer norm over the channels sees one position alone, so it keeps equal patches equal.
"""

import ctypes
import functools
import math
import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlrun.kernels.build import load_kernels, read_source
from rlrun.kernels.compiler import StepCompiler
from rlrun.kernels.graph import NotCompilableError, recording_threads
from rlrun.models.cnn import ChannelNorm, PixelConv
from rlrun.models.layers import ACTIVATIONS

# With more than this share of the dense products left to do, gathering patches costs more than it saves.
_WORTHWHILE_SHARE = 0.6
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


@functools.cache
def _library() -> ctypes.CDLL | None:
    try:
        library = load_kernels(read_source("patches.c"))
    except NotCompilableError:
        return None
    pointer, number = ctypes.c_void_p, ctypes.c_int64
    for function in (library.distinct_cells, library.distinct_windows):
        function.argtypes, function.restype = [pointer, *[number] * 5, pointer, pointer], number
    library.add_rows.argtypes, library.add_rows.restype = [pointer, pointer, number, number, pointer], None
    return library


class PatchConvolutions:
    """Calls `convolve_distinct_patches` for the networks of one run, while that run's compiler is active."""

    def __init__(self, compiler: StepCompiler) -> None:
        self._compiler = compiler
        self.ran = False

    def __call__(self, layers: nn.Sequential, images: Tensor, pixel_scale: float) -> Tensor | None:
        # The number of distinct patches depends on the data, so a step that is being recorded needs the dense way.
        if not self._compiler.active or threading.get_ident() in recording_threads:
            return None
        try:
            features = convolve_distinct_patches(layers, images, pixel_scale)
        except AttributeError as error:  # PyTorch keeps a module's hooks under a private name.
            self._compiler.stop(f"the quick convolutions do not work with PyTorch {torch.__version__} ({error})")
            return None
        self.ran |= features is not None
        return features

    def __deepcopy__(self, memo: object) -> "PatchConvolutions":
        return self  # A target network belongs to the same run.

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()  # A pickled network belongs to none.


class _Stage(NamedTuple):
    conv: Any
    pointwise: list[nn.Module]  # what follows it, and can be applied to rows [R, C] of positions


def convolve_distinct_patches(layers: nn.Sequential, images: Tensor, pixel_scale: float) -> Tensor | None:
    """What a tower's unpadded convolutions, norms and activations make of `pixel_scale` x images [N, C, H, W].

    The result is channels-last, [N, H', W', C']. It is None where the dense way is needed or quicker.
    """
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return None
    if not (stages := _plain_stages(layers, pixel_scale)):
        return None
    if images.dtype != torch.uint8 or images.device.type != "cpu" or not len(images) or not _library():
        return None

    convs = [stage.conv for stage in stages]
    # The first layer's patches are built from cells that tile the image, so that each pixel is read once.
    side = math.gcd(convs[0].kernel_size[0], convs[0].stride[0])
    grid, cells = _distinct_cells(images.contiguous(), side)
    patches, needed, dense = [], 0, 0
    for conv, unit in zip(convs, [side, *[1] * len(convs)], strict=False):
        grid, windows = _distinct_windows(grid, conv.kernel_size[0] // unit, conv.stride[0] // unit)
        patches.append(windows)
        needed, dense = needed + len(windows) * conv.weight.numel(), dense + grid.numel() * conv.weight.numel()
    if needed > _WORTHWHILE_SHARE * dense:
        return None

    rows = cells.float() * pixel_scale  # one row for each distinct input of the next layer
    for (conv, pointwise), windows in zip(stages, patches, strict=True):
        kernel = windows.shape[-1]
        # From [out, in, height, width] to the order in which a window's rows are laid side by side.
        weight = conv.weight.unflatten(3, (kernel, -1)).unflatten(2, (kernel, -1)).permute(0, 2, 4, 1, 3, 5)
        rows = F.linear(_gather(rows, windows).flatten(1), weight.flatten(1), conv.bias)
        for layer in pointwise:
            rows = layer(rows)
    return _gather(rows, grid)


def _plain_stages(layers: nn.Sequential, pixel_scale: float) -> list[_Stage]:
    """The layers by convolution, or none if a user's code has changed what the tower built."""
    if type(layers) is not nn.Sequential or any(map(_is_intercepted, layers.modules())):
        return []
    if any(getattr(torch.nn.modules.module, "_global" + hooks) for hooks in _HOOKS):
        return []
    stages: list[_Stage] = []
    for layer in layers:
        if type(layer) is (nn.Conv2d if stages else PixelConv) and _is_plain_convolution(layer):
            stages.append(_Stage(layer, []))
        elif stages and type(layer) in ACTIVATIONS.values():
            stages[-1].pointwise.append(layer)
        elif stages and type(layer) is ChannelNorm and type(layer.norm) is nn.LayerNorm:
            stages[-1].pointwise.append(layer.norm)
        else:
            return []
    return stages if stages and stages[0].conv.scale == pixel_scale else []


def _is_intercepted(module: nn.Module) -> bool:
    return "forward" in vars(module) or any(getattr(module, hooks) for hooks in _HOOKS)


def _is_plain_convolution(conv: Any) -> bool:
    return (conv.padding, conv.dilation, conv.groups, conv.weight.dtype) == ((0, 0), (1, 1), 1, torch.float32) and (
        conv.kernel_size[0],
        conv.stride[0],
    ) == (conv.kernel_size[1], conv.stride[1])


def _distinct_cells(images: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Each cell's number, [N, H / side, W / side], and the distinct cells, [count, C x side x side]."""
    count, channels, height, width = images.shape
    grid = torch.empty(count, height // side, width // side, dtype=torch.int32)
    cells = torch.empty(grid.numel(), channels * side**2, dtype=torch.uint8)
    return grid, _filled(cells, "distinct_cells", images.data_ptr(), *images.shape, side, grid.data_ptr())


def _distinct_windows(grid: Tensor, kernel: int, stride: int) -> tuple[Tensor, Tensor]:
    """Each window's number, [N, H', W'], and the distinct windows' contents, [count, kernel, kernel]."""
    count, height, width = grid.shape
    numbers = torch.empty(count, (height - kernel) // stride + 1, (width - kernel) // stride + 1, dtype=torch.int32)
    windows = torch.empty(numbers.numel(), kernel, kernel, dtype=torch.int32)
    arguments = grid.data_ptr(), *grid.shape, kernel, stride, numbers.data_ptr()
    return numbers, _filled(windows, "distinct_windows", *arguments)


def _filled(room: Tensor, function: str, *arguments: int) -> Tensor:
    count = getattr(_library(), function)(*arguments, room.data_ptr())
    if count < 0:
        raise MemoryError
    return room[:count]


def _gather(rows: Tensor, index: Tensor) -> Tensor:
    """rows [R, C] at an index of any shape, [..., C]."""
    gathered: Tensor = _Gather.apply(rows, index.flatten())
    return gathered.view(*index.shape, -1)


class _Gather(torch.autograd.Function):
    """`index_select`, with a backward pass several times quicker than PyTorch's."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.count = index, len(rows)
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _AddRows.apply(gradients[0], ctx.index, ctx.count), None


class _AddRows(torch.autograd.Function):
    """The transpose of `_Gather`. Each is the other's derivative, so second derivatives work too."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, count: int) -> Tensor:
        ctx.index, rows, sums = index, rows.contiguous(), rows.new_zeros(count, rows.shape[1])
        library = _library()
        assert library is not None and rows.dtype == torch.float32
        library.add_rows(rows.data_ptr(), index.data_ptr(), *rows.shape, sums.data_ptr())
        return sums

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Gather.apply(gradients[0], ctx.index), None, None
