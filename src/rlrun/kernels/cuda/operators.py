"""Calls a recorded step's operators again, with new memory for all that the step had made."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.graph import Buffer, Check, External, Role, View
from rlrun.kernels.trees import leaves, map_instances, tensors_in


class Operators:
    """One pass through `nodes`, in their order. A temporary is freed after its last use, as in plain PyTorch."""

    def __init__(self, nodes: Sequence[External | Check], failures: Tensor) -> None:
        """`failures` has a flag for each check among the nodes, which is set if it fails."""
        self._made: dict[Buffer, Tensor] = {}
        self._last_use = {view.buffer: id(node) for node in nodes for view in (*node.inputs, *node.outputs)}
        self._flags = {id(node): failures[i] for i, node in enumerate(n for n in nodes if isinstance(n, Check))}

    def run(self, node: External | Check) -> None:
        if isinstance(node, Check):
            value = self.tensors(node.inputs[0]).reshape(())
            self._flags[id(node)].logical_or_(~value if node.expected else value)
        else:
            args, kwargs = self.tensors((node.args, node.kwargs))
            returned = leaves(node.function(*args, **kwargs))
            for view, value in zip(node.results, returned, strict=True):
                if view:
                    self._made[view.buffer] = _laid_out_as(view, value, tensors_in((args, kwargs)))
        for view in (*node.inputs, *node.outputs):
            if view.buffer.role is Role.TEMPORARY and self._last_use[view.buffer] == id(node):
                self._made.pop(view.buffer, None)

    def tensors(self, tree: Any) -> Any:
        """A copy of the tree with this pass's tensor in the place of each view."""
        return map_instances(View, self._tensor, tree)

    def _tensor(self, view: View) -> Tensor:
        made = self._made.get(view.buffer)
        return tensor_of(view, view.buffer.storage if made is None else made.untyped_storage())


def tensor_of(view: View, storage: torch.UntypedStorage) -> Tensor:
    """The tensor that a view describes, in this memory."""
    empty = torch.empty(0, dtype=view.dtype, device=storage.device)
    tensor = empty.set_(storage, view.offset, view.shape, view.strides)
    return tensor.conj() if view.conjugated else tensor


def _laid_out_as(view: View, value: Tensor, inputs: list[Tensor]) -> Tensor:
    """The recording gave each result memory of its own, and the later views assume its layout."""
    address = value.untyped_storage().data_ptr()
    is_shared = any(tensor.untyped_storage().data_ptr() == address for tensor in inputs)
    strides = zip(value.shape, value.stride(), view.strides, strict=True)
    if not (is_shared or value.storage_offset() or value.is_conj()) and all(n == 1 or a == b for n, a, b in strides):
        return value
    return value.new_empty_strided(view.shape, view.strides).copy_(value)
