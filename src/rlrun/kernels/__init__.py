"""Records a whole PyTorch step once and runs it as generated C.

Small networks spend their time in per-operator overhead, which this removes for every algorithm at once. A
step passes through `recorder` (helped by `decompositions`, `lowering` and `elementwise`), which yields the
nodes of `graph`; then `fusion`, `emit`, `build` and `program`. An operator without C, such as a random draw,
becomes a call in `external`. `compiler` states what a step may do, and `refusals` catches what no operator shows.

On a GPU, `cuda` turns the same recording into a CUDA graph.
"""

from rlrun.kernels.build import find_compiler, toolchain
from rlrun.kernels.compiler import StepCompiler

__all__ = ["StepCompiler", "find_compiler", "toolchain"]
