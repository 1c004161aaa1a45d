"""Writes each loop as a C function.

Addresses and the length of the outermost loop are passed at run time, so the same update of differently
sized parameters, or the same cell at every time step, comes out as the same text and is compiled once.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rlrun.kernels.fusion import Loop
from rlrun.kernels.graph import C_TYPES, Reduction, Statement, View


@dataclass(frozen=True)
class Call:
    """A generated C function, with the operands to call it on."""

    source: str  # a C function whose name is left as the word NAME
    operands: list[View]
    length: int  # of the outermost loop
    divisible: bool  # whether threads may share the outermost loop


def emit(kernel: Loop | Statement) -> Call:
    """Write the C function for one fused loop or one statement."""
    return _emit_loop(kernel) if isinstance(kernel, Loop) else _emit_statement(kernel)


def translation_unit(prelude: str, sources: Iterable[str]) -> str:
    """All functions in one file, exported as kernel0, kernel1..."""
    functions = (source.replace("NAME", f"kernel{number}") for number, source in enumerate(sources))
    return "\n\n".join([prelude, *functions])


class _Nest:
    """The loops over views of one shape: as few as possible, with the smallest strides innermost."""

    def __init__(self, views: Sequence[View]) -> None:
        self.views = list(dict.fromkeys(views))
        self.sizes: list[int] = []
        self._strides: list[list[int]] = []  # by loop, then by view
        shape = views[0].shape
        axes = [(size, [view.strides[dim] for view in self.views]) for dim, size in enumerate(shape) if size > 1]
        for size, strides in sorted(axes, key=lambda axis: -sum(axis[1])):
            if self.sizes and self._strides[-1] == [size * stride for stride in strides]:
                self.sizes[-1] *= size
                self._strides[-1] = strides
            else:
                self.sizes.append(size)
                self._strides.append(strides)
        self.innermost = len(self.sizes) - 1

    def stride(self, view: View, loop: int) -> int:
        return self._strides[loop][self.views.index(view)]

    def pointer(self, view: View) -> str:
        return f"p{self.views.index(view)}"

    def element(self, view: View) -> str:
        terms = [f"i{loop} * {step}" for loop in range(len(self.sizes)) if (step := self.stride(view, loop))]
        return f"{self.pointer(view)}[{' + '.join(terms) or 0}]"

    def around(self, body: list[str], depth: int | None = None) -> list[str]:
        """Wraps `body` in the outermost `depth` loops, by default in all of them."""
        for loop in reversed(range(len(self.sizes[:depth]))):
            body = _for(f"i{loop}", 0, self.sizes[loop], body) if loop else _for("i0", "begin", "end", body)
        return body

    def call(self, body: list[str], written: Iterable[View], divisible: bool) -> Call:
        overlapping = any(view != out and view.buffer is out.buffer for out in written for view in self.views)
        qualifier = "" if overlapping else "restrict "
        pointers = ", ".join(f"{C_TYPES[view.dtype]} *{qualifier}{self.pointer(view)}" for view in self.views)
        operands = ", ".join(f"operands[{number}]" for number in range(len(self.views)))
        # Two functions, because compilers honour `restrict` on parameters only.
        lines = [
            *_block(f"INLINE int NAME_loops(int64_t begin, int64_t end, {pointers})", [*body, "return 0;"]),
            *_block("KERNEL(NAME)", [f"return NAME_loops(begin, end, {operands});"]),
        ]
        return Call("\n".join(lines), self.views, self.sizes[0] if self.sizes else 1, divisible and bool(self.sizes))


def _block(header: str, body: list[str]) -> list[str]:
    return [header + " {", *("    " + line for line in body), "}"]


def _for(index: str, begin: int | str, end: int | str, body: list[str], step: int = 1) -> list[str]:
    return _block(f"for (int64_t {index} = {begin}; {index} < {end}; {index} += {step})", body)


def _emit_statement(statement: Statement) -> Call:
    nest = _Nest([statement.out, *statement.inputs])
    code = statement.code.format(*map(nest.element, statement.inputs), out=nest.element(statement.out))
    return nest.call(nest.around([code]), [statement.out], divisible=False)


def _emit_loop(loop: Loop) -> Call:
    last = loop.assigns[-1]
    used = dict.fromkeys(view for assign in loop.assigns for view in (*assign.inputs, assign.out))
    nest = _Nest([view for view in used if view in loop.loads or view in loop.stores])
    body: list[str] = []
    values: dict[View, str] = {}

    def define(view: View, expression: str) -> None:
        values[view] = f"v{len(body)}"
        body.append(f"const {C_TYPES[view.dtype]} {values[view]} = {expression};")

    for view in nest.views:
        if view in loop.loads:
            define(view, nest.element(view))
    for assign in loop.assigns:
        define(assign.out, assign.expression.format(*(values[view] for view in assign.inputs)))
    stored = [view for view in nest.views if view in loop.stores and not (last.reduction and view == last.out)]
    body += [f"{nest.element(view)} = {values[view]};" for view in stored]

    if last.reduction is None:
        return nest.call(nest.around(body), loop.stores, divisible=True)
    out = last.out
    count = math.prod(size for size, stride in zip(out.shape, out.strides, strict=True) if stride)
    # Threads can share the outermost loop if each of its iterations has a stretch of the result to itself.
    stretch = nest.stride(out, 0) if nest.sizes else 0
    divisible = bool(stretch) and stretch * nest.sizes[0] == count
    cleared = (f"begin * {stretch}", f"end * {stretch}") if divisible else ("0", str(count))
    clear = _for("i", *cleared, [f"{nest.pointer(out)}[i] = {last.reduction.identity};"])
    return nest.call(clear + _reduction_loops(nest, body, values[out], out, last.reduction), loop.stores, divisible)


def _reduction_loops(nest: _Nest, body: list[str], value: str, out: View, reduction: Reduction) -> list[str]:
    def fold(total: str, term: str) -> str:
        return f"{total} = {reduction.combine.format(total, term)};"

    if not nest.sizes or nest.stride(out, nest.innermost):
        return nest.around([*body, fold(nest.element(out), value)])
    row = _row_reduction(nest, body, value, C_TYPES[out.dtype], reduction.identity, fold)
    return nest.around([*row, fold(nest.element(out), "partial[0]")], depth=nest.innermost)


def _row_reduction(
    nest: _Nest, body: list[str], value: str, c_type: str, identity: str, fold: Callable[[str, str], str]
) -> list[str]:
    """Reduces the innermost loop into `partial[0]`.

    The partial results are spelled out, so the loop vectorises while the order of additions stays fixed.
    """
    index, size = f"i{nest.innermost}", nest.sizes[-1]
    lanes = 32 if size >= 512 else 8 if size >= 32 else 1
    whole = size - size % lanes
    lines = [f"{c_type} partial[{lanes}];", *_for("lane", 0, lanes, [f"partial[lane] = {identity};"])]
    step = _for("lane", 0, lanes, [f"const int64_t {index} = base + lane;", *body, fold("partial[lane]", value)])
    lines += _for("base", 0, whole, ["ROLLED", *step] if lanes > 1 else step, step=lanes)
    if whole < size:
        lines += _for(index, whole, size, [*body, fold("partial[0]", value)])
    return lines + _for("lane", 1, lanes, [fold("partial[0]", "partial[lane]")])
