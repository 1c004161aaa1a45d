"""The entry point: wraps a step so that each call runs the program for its arguments' signature."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

from rlrun.kernels.build import load_runtime
from rlrun.kernels.graph import NotCompilableError
from rlrun.kernels.program import AliasedStateError, Program
from rlrun.kernels.recorder import record, recording_threads
from rlrun.kernels.trees import describe, with_fresh_containers

P = ParamSpec("P")
R = TypeVar("R")

MAX_SIGNATURES = 64  # more means that a changing number is being passed as a constant


class StepCompiler:
    """Turns PyTorch steps into generated C. A step

    - takes tensors, hashable constants, and dicts, tuples and NamedTuples of them. Each combination of
      constants, shapes, strides and dtypes is compiled on its first call;
    - may read and change, in place, tensors that it closes over, which must keep their address for life;
    - has its Python code run only while it is recorded: anything that changes between calls must be a tensor,
      and random numbers must come in as arguments;
    - returns None or a tree of tensors, which carry no gradient and are overwritten by the next call.

    A step that cannot be compiled runs as it is, and `notify` is told why, once. A compiled step called by
    another becomes part of it. One step must not be called from two threads at a time.
    """

    def __init__(self, threads: int, notify: Callable[[str], None]) -> None:
        self._threads = threads
        self._notify = notify
        self.compiled_steps: set[str] = set()  # the names of those that have run compiled
        self.plain_steps: set[str] = set()  # and of those that have fallen back

    def __call__(self, step: Callable[P, R], name: str) -> Callable[P, R]:
        programs: dict[tuple[Hashable, ...], Program] = {}
        plain = False

        def give_up(cause: object) -> None:
            nonlocal plain
            plain = True
            self.plain_steps.add(name)
            self._notify(f"{name} runs as plain PyTorch: {cause}")

        def compiled(*args: Any, **kwargs: Any) -> Any:
            if plain or (recording_threads and threading.get_ident() in recording_threads):
                return step(*args, **kwargs)
            signature: list[Hashable] = []
            addresses: list[int] = []
            if args or kwargs:
                describe((*args, kwargs) if kwargs else args, signature, addresses)
                signature.append(len(args))
            key = tuple(signature)
            try:
                program = programs.get(key)
            except TypeError:
                give_up("an argument is neither a tensor nor hashable")
                return step(*args, **kwargs)
            try:
                if program is None:
                    if len(programs) == MAX_SIGNATURES:
                        raise NotCompilableError("its constant arguments or shapes keep changing")
                    load_runtime()  # without a compiler, fail before the work of recording
                    program = programs[key] = Program(record(step, args, kwargs), self._threads)
                    self.compiled_steps.add(name)
                program.run(addresses)
                return with_fresh_containers(program.result)
            except NotCompilableError as cause:
                give_up(cause)
            except AliasedStateError:
                give_up("an argument shares memory with a tensor that it changes")
            return step(*args, **kwargs)

        return compiled
