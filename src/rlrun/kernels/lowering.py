"""Turns primitive ATen operators, with the real tensors they ran on, into graph nodes."""

import ctypes
import hashlib
import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.kernels.elementwise import ARITHMETIC, MASKS, PREDICATES, Arguments, convert, literal
from rlrun.kernels.graph import Assign, Handwritten, Matmul, Node, NotCompilableError, Reduction, Statement, View

UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
REDUCTIONS = {"sum": "{0} + {1}", "prod": "{0} * {1}", "amax": "MAX({0}, {1})", "amin": "MIN({0}, {1})"}
# The only operators lowered as writing to an existing tensor. The recorder rewrites all others to these.
MUTATIONS = {"copy_", "index_put_", "scatter_", "scatter_add_"}


class Lowering:
    """Collects nodes. Each operator's method takes its result, then its arguments by name.

    A method raises NotCompilableError for a form that it has no C for, which then becomes an external call.
    """

    def __init__(self, view: Callable[[Tensor], View], temporary: Callable[[Tensor], View]) -> None:
        self.nodes: list[Node] = []
        self._view = view
        self._temporary = temporary
        self._methods: dict[str, Callable[[Tensor, Arguments], None]] = {
            **dict.fromkeys(["arange", "eye", "linspace"], self._constant),
            "bmm": self._bmm,
            "copy_": lambda out, arguments: self._elementwise("copy", out, arguments),
            "cumprod": lambda out, arguments: self._scan(out, arguments, "*="),
            "cumsum": lambda out, arguments: self._scan(out, arguments, "+="),
            "gather": self._gather,
            "index": self._index,
            "index_put_": self._index_put,
            "rlrun::kernel": self._handwritten,
            "scatter_": lambda out, arguments: self._scatter(out, arguments, accumulate=False),
            "scatter_add_": lambda out, arguments: self._scatter(out, arguments, accumulate=True),
        }

    def supports(self, name: str) -> bool:
        return any(name in table for table in (ARITHMETIC, PREDICATES, REDUCTIONS, UNINITIALISED, self._methods))

    def lower(self, name: str, out: Tensor, arguments: Arguments) -> None:
        if name in UNINITIALISED or out.numel() == 0:
            return
        if name in self._methods:
            self._methods[name](out, arguments)
        elif name in REDUCTIONS:
            self._reduce(name, out, arguments)
        else:
            self._elementwise(name, out, arguments)

    def constant(self, tensor: Tensor) -> View:
        """The view of a tensor made from Python's or NumPy's data, which a graph knows by its values."""
        view = self._view(tensor)
        view.buffer.digest = digest(tensor)
        return view

    def _assign(self, out: View, expression: str, *inputs: View, reduction: Reduction | None = None) -> None:
        # Without dimensions of size 1, a [B, 1] loop fuses with a [B] one.
        broadcast = tuple(view.expand(out.shape).squeeze() for view in inputs)
        self.nodes.append(Assign(out.expand(out.shape).squeeze(), expression, broadcast, reduction))

    def _statement(self, out: View, code: str, *inputs: View) -> None:
        if out.numel:
            self.nodes.append(Statement(out, code, tuple(view.expand(out.shape) for view in inputs)))

    def _elementwise(self, name: str, out: Tensor, arguments: Arguments) -> None:
        if arguments.get("decimals"):
            raise NotCompilableError("it rounds to decimals")
        if name in PREDICATES:
            template = PREDICATES[name]
            dtype = torch.result_type(arguments["self"], arguments.get("other", arguments["self"]))
        else:
            entry = ARITHMETIC[name]
            template = entry if isinstance(entry, str) else entry(arguments)
            dtype = out.dtype

        inputs: list[View] = []
        operands: dict[str, str] = {}
        for field in dict.fromkeys(part[1] for part in string.Formatter().parse(template) if part[1]):
            value = arguments[field]
            if isinstance(value, Tensor):
                operands[field] = convert(f"{{{len(inputs)}}}", value.dtype, torch.bool if field in MASKS else dtype)
                inputs.append(self._view(value))
            else:
                operands[field] = literal(value, dtype)
        self._assign(self._view(out), convert(template.format(**operands), None, out.dtype), *inputs)

    def _reduce(self, name: str, out: Tensor, arguments: Arguments) -> None:
        source, target = self._view(arguments["self"]), self._view(out)
        identity = literal(_identity(name, out.dtype), out.dtype)
        if source.numel == 0:
            self._assign(target, identity)
            return
        rank, dims = len(source.shape), arguments.get("dim")
        reduced = {dim % max(rank, 1) for dim in ([dims] if isinstance(dims, int) else dims or range(rank))}
        kept = [dim for dim in range(rank) if arguments.get("keepdim") or dim not in reduced]
        strides = dict(zip(kept, target.strides, strict=True))
        spread = target.restride(source.shape, [0 if dim in reduced else strides[dim] for dim in range(rank)])
        reduction = Reduction(convert(REDUCTIONS[name], None, out.dtype), identity)
        self._assign(spread, convert("{0}", source.dtype, out.dtype), source, reduction=reduction)

    def _constant(self, out: Tensor, arguments: Arguments) -> None:
        if any(isinstance(value, Tensor) for value in arguments.values()):
            raise NotCompilableError("it makes a range whose ends are tensors")
        self._assign(self._view(out), "{0}", self.constant(out.clone()))

    def _bmm(self, out: Tensor, arguments: Arguments) -> None:
        operands = self._view(arguments["self"]), self._view(arguments["mat2"])
        self.nodes.append(Matmul(self._view(out), operands))

    def _handwritten(self, out: Tensor, arguments: Arguments) -> None:
        inputs, parameters = tuple(map(self._view, arguments["inputs"])), tuple(arguments["parameters"])
        self.nodes.append(Handwritten(self._view(out), inputs, arguments["name"], parameters, arguments["parts"]))

    def _scan(self, out: Tensor, arguments: Arguments, operator: str) -> None:
        self._elementwise("clone", out, arguments)
        if out.ndim:
            along = out.movedim(arguments["dim"], 0)
            self._statement(self._view(along[1:]), f"{{out}} {operator} {{0}};", self._view(along[:-1]))

    def _offsets(self, indexed: View, indices: dict[int, Tensor], wrap: bool) -> View:
        """Checks the indices of each dimension and adds them up to distances from the start of `indexed`."""
        if any(index.dtype in (torch.bool, torch.uint8) for index in indices.values()):
            raise NotCompilableError("it indexes with a mask, so a shape depends on the data")
        shape = np.broadcast_shapes(*(index.shape for index in indices.values()))
        offsets = self._temporary(torch.empty(shape, dtype=torch.int64))
        checks, terms = [], []
        for position, dim in enumerate(indices):
            index, size = f"{{{position}}}", indexed.shape[dim]
            checks.append(f"{index} < {-size if wrap else 0} || {index} >= {size}")
            terms.append(f"(int64_t)({index} < 0 ? {index} + {size} : {index}) * {indexed.strides[dim]}")
        code = f"if ({' || '.join(checks)}) return 1; {{out}} = {' + '.join(terms)};"
        self._statement(offsets, code, *map(self._view, indices.values()))
        return offsets

    def _along(self, tensor: Tensor, dim: int, index: Tensor) -> tuple[View, View]:
        """The elements that `gather` and `scatter` address, as starting points and distances from them."""
        indexed = self._view(_at_least_1d(tensor))
        index = _at_least_1d(index)
        dim %= index.ndim
        strides = [0 if other == dim else stride for other, stride in enumerate(indexed.strides)]
        # Where the index is broadcast, one distance serves a whole row, which is then a plain copy.
        distinct = index[tuple(slice(None if stride else 1) for stride in index.stride())]
        return indexed.restride(index.shape, strides), self._offsets(indexed, {dim: distinct}, wrap=False)

    def _advanced(self, tensor: Tensor, indices: Sequence[Tensor | None]) -> tuple[View, View]:
        """The elements of `tensor[indices]`, as starting points and distances from them."""
        indexed = self._view(tensor)
        given = {dim: index for dim, index in enumerate(indices) if index is not None}
        offsets = self._offsets(indexed, given, wrap=True)
        # As in NumPy, the index dimensions stay in place if they are adjacent and otherwise come first.
        position = min(given) if max(given) - min(given) + 1 == len(given) else 0
        axes = [(indexed.shape[dim], indexed.strides[dim], 0) for dim in range(tensor.ndim) if dim not in given]
        axes[position:position] = [(n, 0, step) for n, step in zip(offsets.shape, offsets.strides, strict=True)]
        shape, strides, offset_strides = ([axis[column] for axis in axes] for column in range(3))
        return indexed.restride(shape, strides), offsets.restride(shape, offset_strides)

    def _gather(self, out: Tensor, arguments: Arguments) -> None:
        elements = self._along(arguments["self"], arguments["dim"], arguments["index"])
        self._statement(self._view(_at_least_1d(out)), "{out} = (&{0})[{1}];", *elements)

    def _index(self, out: Tensor, arguments: Arguments) -> None:
        elements = self._advanced(arguments["self"], arguments["indices"])
        self._statement(self._view(out), "{out} = (&{0})[{1}];", *elements)

    def _scatter(self, out: Tensor, arguments: Arguments, accumulate: bool) -> None:
        if arguments.get("reduce"):
            raise NotCompilableError("it scatters with a reduction")
        starts, offsets = self._along(out, arguments["dim"], arguments["index"])
        if "src" in arguments:
            values = self._view(_at_least_1d(arguments["src"]))
            self._store(starts, offsets, replace(values, shape=starts.shape), accumulate)
        else:
            value = torch.full((), arguments["value"], dtype=out.dtype)
            self._store(starts, offsets, self.constant(value), accumulate)

    def _index_put(self, out: Tensor, arguments: Arguments) -> None:
        starts, offsets = self._advanced(out, arguments["indices"])
        self._store(starts, offsets, self._view(arguments["values"]), arguments["accumulate"])

    def _store(self, starts: View, offsets: View, values: View, accumulate: bool) -> None:
        operator = "=" if not accumulate else "|=" if starts.dtype == torch.bool else "+="
        self._statement(starts, f"(&{{out}})[{{0}}] {operator} {{1}};", offsets, values)


def digest(tensor: Tensor) -> bytes:
    """A hash of the memory under a tensor."""
    storage = tensor.untyped_storage()
    return hashlib.sha256(ctypes.string_at(storage.data_ptr(), storage.nbytes())).digest()


def _at_least_1d(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim else tensor[None]


def _identity(reduction: str, dtype: torch.dtype) -> Any:
    if dtype.is_floating_point:
        lowest, highest = float("-inf"), float("inf")
    elif dtype == torch.bool:
        lowest, highest = 0, 1
    else:
        lowest, highest = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    return {"sum": 0, "prod": 1, "amax": lowest, "amin": highest}[reduction]
