"""Builds networks on PyTorch's meta device, where they have shapes and take no memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_INITIALIZERS = {nn.init.uniform_, nn.init.kaiming_uniform_, Tensor.uniform_, Tensor.fill_, Tensor.zero_}
_SAME_SHAPE = {torch.empty_like, torch.zeros_like, torch.full_like, Tensor.log}


@contextmanager
def shapes_only() -> Iterator[None]:
    """A context in which new networks get shapes but no storage, so that their parameters can be counted."""
    with torch.device("meta"), _QuickShapes():
        yield


class _QuickShapes(TorchFunctionMode):
    """Answers for the operators that building uses. PyTorch's own meta kernels take a second to import."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _INITIALIZERS:
            return args[0] if args else kwargs["tensor"]
        if func in _SAME_SHAPE:
            return torch.empty(args[0].shape, dtype=args[0].dtype, device="meta")
        if func is torch.stack and len(args) == 1 and not kwargs:
            return torch.empty(len(args[0]), *args[0][0].shape, device="meta")
        return func(*args, **kwargs)
