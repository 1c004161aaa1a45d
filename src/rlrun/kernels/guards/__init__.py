"""Compiles steps that run a user's code, and never lets them act on Python state that has changed.

A compiled step's Python runs once, while it is recorded. `tracer` watches that run, and `reads` collects the `facts`
that it depended on: attributes, globals, containers and the addresses of tensors. `guard` checks them before each
call. `step` records again when they have changed, and falls back to plain PyTorch when that will not do.
"""

from rlrun.kernels.guards.compiler import GuardedCompiler

__all__ = ["GuardedCompiler"]
