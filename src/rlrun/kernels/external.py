"""Runs an external node: calls PyTorch on tensors that lie in a program's memory."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.graph import Buffer, External, Role, View
from rlrun.kernels.trees import leaves, map_instances


class ExternalCall:
    """An external node, bound to memory. A buffer starts at `slots[slot] + offset`, for its pair in `where`."""

    def __init__(self, node: External, where: Mapping[Buffer, tuple[int, int]], slots: Any) -> None:
        self._node, self._where, self._slots = node, where, slots
        self._results = [(leaf, self._tensor(view)) for leaf, view in enumerate(node.results) if view]
        # Only the step's arguments move between calls.
        self._moving = [where[view.buffer][0] for view in node.inputs if view.buffer.role is Role.ARGUMENT]
        self._fixed = {view: self._tensor(view) for view in node.inputs if view.buffer.role is not Role.ARGUMENT}
        self._bound_to: list[int] | None = None
        if not self._moving:
            self._bind()

    def __call__(self) -> None:
        if self._moving and (addresses := [self._slots[slot] for slot in self._moving]) != self._bound_to:
            self._bind()
            self._bound_to = addresses
        returned = self._node.function(*self._args, **self._kwargs)
        values = (returned,) if type(returned) is Tensor else leaves(returned)
        for leaf, place in self._results:
            value = values[leaf]
            if value.shape != place.shape or value.dtype != place.dtype:
                raise RuntimeError(
                    f"{self._node.name} returned {value.dtype} {list(value.shape)} in a step that was compiled for "
                    f"{place.dtype} {list(place.shape)}. A step whose shapes depend on the data needs fast=false."
                )
            place.copy_(value.detach() if value.requires_grad else value)

    def _bind(self) -> None:
        def tensor(view: View) -> Tensor:
            return self._fixed[view] if view in self._fixed else self._tensor(view)

        self._args: Any = map_instances(View, tensor, self._node.args)
        self._kwargs: Any = map_instances(View, tensor, self._node.kwargs)

    def _tensor(self, view: View) -> Tensor:
        slot, offset = self._where[view.buffer]
        with torch.inference_mode(False):  # so that it can be written to in any mode
            tensor = tensor_at(self._slots[slot] + offset, view.dtype, view.shape, view.strides, view.offset)
            return tensor.conj() if view.conjugated else tensor


def tensor_at(address: int, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
    """A tensor in memory that it does not own, under a storage that ends with its last element."""
    if 0 in shape:
        return torch.empty_strided(shape, strides, dtype=dtype)
    count = offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return torch.frombuffer(memory, dtype=dtype).as_strided(shape, strides, offset).detach()
