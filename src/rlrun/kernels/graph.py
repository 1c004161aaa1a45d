"""What a recorded step is made of: memory, strided views of it, and six kinds of node."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import torch

from rlrun.kernels.trees import leaves

C_TYPES = {
    torch.bool: "uint8_t",  # _Bool defeats the vectoriser
    torch.uint8: "uint8_t",
    torch.int8: "int8_t",
    torch.int16: "int16_t",
    torch.int32: "int32_t",
    torch.int64: "int64_t",
    torch.float32: "float",
    torch.float64: "double",
}

recording_threads: set[int] = set()  # those on which a step is being recorded


class NotCompilableError(Exception):
    """The step has to run as plain PyTorch. The message says why, in a few words."""


class Role(enum.Enum):
    """Who owns a buffer, which decides where it lives and whether writes to it can be dropped."""

    ARGUMENT = enum.auto()  # at a new address in every call
    PERSISTENT = enum.auto()  # closed over by the step
    RESULT = enum.auto()  # made by the step and returned
    TEMPORARY = enum.auto()  # made by the step and dead after it


@dataclass(eq=False)
class Buffer:
    """The memory of one tensor storage that a step uses."""

    role: Role
    storage: torch.UntypedStorage
    digest: bytes | None = None  # of the values, if the step made them from Python or NumPy data


@dataclass(frozen=True)
class View:
    """A tensor reduced to its layout, which is why PyTorch's view operators need no lowering."""

    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    conjugated: bool = False  # PyTorch conjugates a complex tensor by setting a flag

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    def expand(self, shape: Sequence[int]) -> View:
        own = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=tuple(shape), strides=(0,) * (len(shape) - len(self.shape)) + (*own,))

    def squeeze(self) -> View:
        kept = [dim for dim, size in enumerate(self.shape) if size != 1]
        return self.restride([self.shape[dim] for dim in kept], [self.strides[dim] for dim in kept])

    def restride(self, shape: Sequence[int], strides: Sequence[int]) -> View:
        return replace(self, shape=tuple(shape), strides=tuple(strides))


@dataclass(frozen=True)
class Reduction:
    """How a sum, product, maximum or minimum combines elements, and the value that it starts from."""

    combine: str  # C expression of the running value {0} and the next element {1}
    identity: str


class _OneOutput:
    out: View

    @property
    def outputs(self) -> tuple[View, ...]:
        return (self.out,)


@dataclass(frozen=True)
class Assign(_OneOutput):
    """`out = expression(*inputs)` for every element, in any order. All views have the same shape.

    With a `reduction`, `out` is a whole buffer seen with stride 0 along the reduced dimensions.
    """

    out: View
    expression: str  # C, with {0}, {1}... for the inputs' values
    inputs: tuple[View, ...]
    reduction: Reduction | None = None


@dataclass(frozen=True)
class Statement(_OneOutput):
    """A C statement run for every element in ascending order, never fused: gathers, scatters and scans."""

    out: View
    code: str  # with {out}, {0}, {1}... for the elements themselves, whose address it may take
    inputs: tuple[View, ...]


@dataclass(frozen=True)
class Matmul(_OneOutput):
    """`out[b] = inputs[0][b] @ inputs[1][b]`, in float32."""

    out: View
    inputs: tuple[View, View]


@dataclass(frozen=True)
class Handwritten(_OneOutput):
    """A call of a kernel in `csrc/`, on the inputs and then `out`. Threads may share its `parts`."""

    out: View
    inputs: tuple[View, ...]
    name: str
    parameters: tuple[int, ...]
    parts: int


@dataclass(frozen=True)
class Check:
    """Raises `ValueError(message)` unless a bool of one element is as expected."""

    inputs: tuple[View]
    expected: bool
    message: str
    outputs: tuple[()] = ()


@dataclass(frozen=True, eq=False)
class External:
    """A call into PyTorch between two stretches of compiled code, for an operator that has no C."""

    name: str  # such as aten::convolution
    function: Callable[..., Any]
    args: tuple[Any, ...]  # with a view in place of each tensor
    kwargs: dict[str, Any]
    inputs: tuple[View, ...]  # all of those views
    mutated: tuple[View, ...]  # the ones that it writes to
    results: tuple[View | None, ...]  # where each leaf of what it returns is copied to, if it is a new tensor
    has_effects: bool  # whether it must run even if nothing reads its outputs, as a random draw must

    @property
    def outputs(self) -> tuple[View, ...]:
        return (*self.mutated, *filter(None, self.results))


Node = Assign | Statement | Matmul | Handwritten | Check | External


def live(nodes: Sequence[Node]) -> list[Node]:
    """The nodes on which the step's result or one of its effects depends."""
    kept: list[Node] = []
    read: set[Buffer] = set()
    for node in reversed(nodes):
        has_effects = isinstance(node, Check) or (isinstance(node, External) and node.has_effects)
        if has_effects or any(out.buffer.role is not Role.TEMPORARY or out.buffer in read for out in node.outputs):
            kept.append(node)
            read.update(view.buffer for view in node.inputs)
    return kept[::-1]


@dataclass(frozen=True)
class Graph:
    """A recorded step: its nodes in order, its arguments and its result."""

    nodes: list[Node]
    arguments: list[Buffer]  # one for each tensor argument, starting at its first element
    result: Any  # what the step returned; its tensors own the RESULT buffers
    result_views: Any = None  # the same, with a view in place of each tensor
    argument_views: Sequence[View] = ()  # of each of `arguments`

    def external_calls(self) -> list[str]:
        """The names of the operators that each call runs through PyTorch, in order."""
        return [node.name for node in live(self.nodes) if isinstance(node, External)]

    def storages_read(self) -> list[torch.UntypedStorage]:
        """The memory of the tensors that the step closes over, and reads or returns."""
        inputs = [view for node in live(self.nodes) for view in node.inputs]
        return _closed_over(inputs + [leaf for leaf in leaves(self.result_views) if isinstance(leaf, View)])

    def storages_written(self) -> list[torch.UntypedStorage]:
        """The memory of the tensors that the step closes over and changes."""
        return _closed_over([view for node in self.nodes for view in node.outputs])

    def fingerprint(self) -> Hashable:
        """A value that two recordings share if they compute the same thing.

        It holds addresses, so it says nothing once the tensors that the step closes over have been freed.
        """
        numbers = {buffer: number for number, buffer in enumerate(self.arguments)}
        return _canonical(live(self.nodes), numbers), _canonical(self.result_views, numbers)


def identity_of(generator: Any) -> int:
    """What tells generators apart. An operator may be given a new Python object for the same one."""
    return int(generator._cdata)


def _closed_over(views: Sequence[View]) -> list[torch.UntypedStorage]:
    buffers = dict.fromkeys(view.buffer for view in views)
    return [buffer.storage for buffer in buffers if buffer.role is Role.PERSISTENT and buffer.digest is None]


def _canonical(part: Any, numbers: dict[Buffer, int]) -> Any:
    """A part of a graph as nested tuples, with the buffers that it owns numbered in the order of their use."""
    if isinstance(part, View):
        buffer = part.buffer
        if buffer.role is Role.PERSISTENT:
            identity: Hashable = buffer.digest or ("at", buffer.storage.data_ptr())
        else:
            identity = numbers.setdefault(buffer, len(numbers))
        return identity, part.dtype, part.offset, part.shape, part.strides, part.conjugated
    if isinstance(part, (tuple, list)):
        return type(part).__name__, *[_canonical(item, numbers) for item in part]
    if isinstance(part, dict):
        return "dict", _canonical(list(part.items()), numbers)
    if isinstance(part, (int, float, complex)):
        return type(part), repr(part)  # which tells 0.0 from -0.0, and is equal for two NaNs
    if isinstance(part, torch.Generator):
        return torch.Generator, identity_of(part)
    if is_dataclass(part):
        return type(part), *[_canonical(getattr(part, field.name), numbers) for field in fields(part)]
    return part
