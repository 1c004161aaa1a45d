"""The kernels in `csrc/` as one PyTorch operator, so that plain code can call them and a compiled step holds them."""

import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor

from rlrun.kernels import build

BFLOAT16 = "bfloat16_"  # before a kernel's name, it chooses the library that multiplies in that type

_library = torch.library.Library("rlrun", "FRAGMENT")
_library.define("kernel(str name, Tensor[] inputs, int[] parameters, int parts, int size) -> Tensor")


def run_kernel(name: str, inputs: Sequence[Tensor], parameters: Sequence[int], parts: int, size: int) -> Tensor:
    """Run a kernel on the inputs' memory as it lies, and return the `size` floats that it writes."""
    result: Tensor = torch.ops.rlrun.kernel(name, inputs, parameters, parts, size)
    return result


def address_of(name: str) -> int:
    """The address of a kernel, whose library is compiled at the first call."""
    kernel = build.load_handwritten(name.startswith(BFLOAT16))[name.removeprefix(BFLOAT16)]
    return ctypes.cast(kernel, ctypes.c_void_p).value or 0


def multiplies_bfloat16() -> bool:
    """Whether the kernels that start with `BFLOAT16` exist for this processor and compiler."""
    return "avx512bf16" in (build.toolchain() or {}).get("instruction_set", "").split()


def int64_array(values: Sequence[int]) -> "ctypes.Array[ctypes.c_int64]":
    """The values as C's `int64_t[]`."""
    return (ctypes.c_int64 * len(values))(*values)


def _run_now(name: str, inputs: list[Tensor], parameters: list[int], parts: int, size: int) -> Tensor:
    result = torch.empty(size, dtype=torch.float32, device="cpu")
    operands = [tensor.data_ptr() for tensor in (*inputs, result)]
    threads = min(parts, torch.get_num_threads())
    instruction = [address_of(name), threads, parts, len(operands), len(parameters), *parameters]  # as in runtime.c
    build.load_runtime().run_in_parts(int64_array(instruction), int64_array(operands))
    return result


_library.impl("kernel", _run_now, "CPU")
