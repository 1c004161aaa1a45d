"""Lays out a graph's memory and instructions for `csrc/runtime.c`, and runs them."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from rlrun.kernels import build, handwritten
from rlrun.kernels.emit import Call, emit, translation_unit
from rlrun.kernels.external import ExternalCall
from rlrun.kernels.fusion import Loop, fuse
from rlrun.kernels.graph import Buffer, Check, External, Graph, Handwritten, Role, Statement, View

# The work a thread must get before waking it pays.
ELEMENTS_PER_THREAD = 16_384
MULTIPLY_ADDS_PER_THREAD = 350_000

CACHE_LINE = 64
# What `run` returns. n > 0 says that guard n - 1 found an overlap, and n < -1 that check -n - 2 failed.
_DONE, _BAD_INDEX = 0, -1


class AliasedStateError(Exception):
    """An argument shares memory with a tensor that the step writes to. Nothing has run."""


@dataclass(frozen=True)
class _Instruction:
    function: int
    parts: int
    length: int
    operands: Sequence[View]
    parameters: Sequence[int] = ()
    external: External | None = None  # which Python calls, in place of a function


class _Header(ctypes.Structure):
    """`struct program` in runtime.c."""

    _fields_ = [(name, ctypes.c_void_p) for name in ("slots", "guards", "code")]


class Program:
    """A compiled step for one signature. `run` overwrites `result`."""

    def __init__(self, graph: Graph, threads: int) -> None:
        self.result = graph.result
        runtime = build.load_runtime()
        checks = [node for node in graph.nodes if isinstance(node, Check)]
        self._complaints = list(dict.fromkeys(check.message for check in checks))
        instructions = _instructions(graph, runtime, threads, self._complaints)
        used = dict.fromkeys(view.buffer for instruction in instructions for view in instruction.operands)

        # Operands are addressed as slot + offset. The slots are the arguments, then zero for fixed addresses.
        places, arena_size = _plan_arena(instructions)
        self._arena = torch.zeros(arena_size, dtype=torch.uint8)
        self._fixed = [buffer for buffer in used if buffer.role in (Role.PERSISTENT, Role.RESULT)]
        count = len(graph.arguments)
        where = {buffer: (slot, 0) for slot, buffer in enumerate(graph.arguments)}
        where |= {buffer: (count, buffer.storage.data_ptr()) for buffer in self._fixed}
        where |= {buffer: (count, self._arena.data_ptr() + place) for buffer, place in places.items()}

        self._slots: Any = (ctypes.c_int64 * (count + 1))()
        segments: list[list[int]] = [[]]  # the code before, between and after the external calls
        calls: list[ExternalCall] = []
        for instruction in instructions:
            if instruction.external:
                calls.append(ExternalCall(instruction.external, where, self._slots))
                segments.append([])
                continue
            code = segments[-1]
            code += [instruction.function, instruction.parts, instruction.length]
            code += [len(instruction.operands), len(instruction.parameters), *instruction.parameters]
            for view in instruction.operands:
                slot, start = where[view.buffer]
                code += [slot, start + view.offset * view.dtype.itemsize]

        # Fusion took the arguments to be apart from everything written, which the runtime verifies.
        guards: list[int] = []
        self._guarded: list[tuple[int, int, bool]] = []  # slot, size, whether a copy would do
        arguments, written = set(graph.arguments), {view.buffer for node in graph.nodes for view in node.outputs}
        for argument in used.keys() & arguments:
            for other in used:
                if other is not argument and other.role is not Role.TEMPORARY and {argument, other} & written:
                    size = argument.storage.nbytes()
                    guards += [where[argument][0], size, *where[other], other.storage.nbytes()]
                    copyable = other.role is Role.RESULT and argument not in written
                    self._guarded.append((where[argument][0], size, copyable))

        self._tables: list[Any] = []  # keeps alive what the headers point to
        self._first = self._header(guards, segments[0])
        self._rest = [
            (call, self._header([], code) if code else None) for call, code in zip(calls, segments[1:], strict=True)
        ]
        self._run = runtime.run

    def run(self, addresses: list[int], arguments: Any = ()) -> None:
        """Run the step on the tensors in the tree `arguments`, of which C needs only the `addresses`."""
        if addresses:
            self._slots[:-1] = addresses
        status = self._run(self._first)
        if status != _DONE:
            self._copies = self._recover(status)  # The later segments read them too.
        for call, segment in self._rest:
            call()
            if segment is not None and (status := self._run(segment)) != _DONE:
                raise self._error(status)

    def _header(self, guards: list[int], code: list[int]) -> Any:
        tables = [(ctypes.c_int64 * (len(table) + 1))(*table, -1) for table in (guards, code)]
        self._tables += tables
        return ctypes.byref(_Header(*map(ctypes.addressof, (self._slots, *tables))))

    def _recover(self, status: int) -> list[Any]:
        copies = []
        while status > 0:
            slot, size, copyable = self._guarded[status - 1]
            if not copyable:
                raise AliasedStateError
            # The last call's result came back as an argument, as a recurrent state does.
            copies.append(ctypes.create_string_buffer(ctypes.string_at(self._slots[slot], size)))
            self._slots[slot] = ctypes.addressof(copies[-1])
            status = self._run(self._first)
        if status != _DONE:
            raise self._error(status)
        return copies

    def _error(self, status: int) -> Exception:
        if status == _BAD_INDEX:
            return IndexError("index out of range in a compiled step")
        return ValueError(self._complaints[-status - 2])


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _instructions(graph: Graph, runtime: ctypes.CDLL, threads: int, complaints: list[str]) -> list[_Instruction]:
    kernels = [emit(kernel) if isinstance(kernel, (Loop, Statement)) else kernel for kernel in fuse(graph.nodes)]
    sources = list(dict.fromkeys(kernel.source for kernel in kernels if isinstance(kernel, Call)))
    library = build.load_kernels(translation_unit(build.read_source("scalar.h"), sources))
    functions = {source: _address(library[f"kernel{number}"]) for number, source in enumerate(sources)}

    instructions = []
    for kernel in kernels:
        if isinstance(kernel, Call):
            worth = kernel.operands[0].numel // ELEMENTS_PER_THREAD if kernel.divisible else 1
            parts = max(1, min(threads, worth, kernel.length))
            instructions.append(_Instruction(functions[kernel.source], parts, kernel.length, kernel.operands))
        elif isinstance(kernel, Check):
            parameters = [kernel.expected, complaints.index(kernel.message) + 2]
            instructions.append(_Instruction(_address(runtime.check), 1, 1, kernel.inputs, parameters))
        elif isinstance(kernel, Handwritten):
            function, operands = handwritten.address_of(kernel.name), [*kernel.inputs, kernel.out]
            parts = min(threads, kernel.parts)
            instructions.append(_Instruction(function, parts, kernel.parts, operands, kernel.parameters))
        elif isinstance(kernel, External):
            instructions.append(_Instruction(0, 1, 1, [*kernel.inputs, *kernel.outputs], external=kernel))
        else:
            operands = [*kernel.inputs, kernel.out]
            strides = [stride for view in operands for stride in view.strides]
            problem = matmul_problem(kernel.out.shape, kernel.inputs[0].shape[2], strides, threads)
            instructions.append(_Instruction(_address(runtime.matmul), problem[0], problem[0], operands, problem))
    return instructions


def matmul_problem(shape: Sequence[int], depth: int, strides: Sequence[int], threads: int) -> list[int]:
    """`struct problem` in gemm.c, for a result of `shape` and all three operands' strides. It starts with the parts."""
    return [max(1, min(threads, math.prod(shape) * depth // MULTIPLY_ADDS_PER_THREAD)), *shape, depth, *strides]


def _plan_arena(instructions: Sequence[_Instruction]) -> tuple[dict[Buffer, int], int]:
    """Gives each temporary an offset, reusing the last freed block of its size, which is still in cache."""
    touched = [
        dict.fromkeys(view.buffer for view in instruction.operands if view.buffer.role is Role.TEMPORARY)
        for instruction in instructions
    ]
    last_use = {buffer: time for time, buffers in enumerate(touched) for buffer in buffers}
    # The spare line keeps blocks whose size is a power of two out of each other's cache sets.
    sizes = {buffer: (buffer.storage.nbytes() // CACHE_LINE + 1) * CACHE_LINE for buffer in last_use}
    places: dict[Buffer, int] = {}
    free: defaultdict[int, list[int]] = defaultdict(list)
    end = 0
    for time, buffers in enumerate(touched):
        for buffer in buffers:
            if buffer in places:
                continue
            if free[sizes[buffer]]:
                places[buffer] = free[sizes[buffer]].pop()
            else:
                places[buffer], end = end, end + sizes[buffer]
        for buffer in buffers:
            if last_use[buffer] == time:
                free[sizes[buffer]].append(places[buffer])
    return places, end
