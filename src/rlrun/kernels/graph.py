"""What a recorded step is made of: memory, strided views of it, and three kinds of node."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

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


@dataclass(frozen=True)
class View:
    """A tensor reduced to its layout, which is why PyTorch's view operators need no lowering."""

    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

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


@dataclass(frozen=True)
class Assign:
    """`out = expression(*inputs)` for every element, in any order. All views have the same shape.

    With a `reduction`, `out` is a whole buffer seen with stride 0 along the reduced dimensions.
    """

    out: View
    expression: str  # C, with {0}, {1}... for the inputs' values
    inputs: tuple[View, ...]
    reduction: Reduction | None = None


@dataclass(frozen=True)
class Statement:
    """A C statement run for every element in ascending order, never fused: gathers, scatters and scans."""

    out: View
    code: str  # with {out}, {0}, {1}... for the elements themselves, whose address it may take
    inputs: tuple[View, ...]


@dataclass(frozen=True)
class Matmul:
    """`out[b] = inputs[0][b] @ inputs[1][b]`, in float32."""

    out: View
    inputs: tuple[View, View]


Node = Assign | Statement | Matmul


@dataclass(frozen=True)
class Graph:
    """A recorded step: its nodes in order, its arguments and its result."""

    nodes: list[Node]
    arguments: list[Buffer]  # one for each tensor argument, starting at its first element
    result: Any  # what the step returned; its tensors own the RESULT buffers
