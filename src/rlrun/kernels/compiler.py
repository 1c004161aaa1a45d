"""The entry point: wraps a step so that each call runs the program for its arguments' signature."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ParamSpec, Protocol, Self, TypeVar

import torch

from rlrun.devices import CPU
from rlrun.kernels.build import load_runtime
from rlrun.kernels.cuda.program import GraphProgram
from rlrun.kernels.graph import Graph, NotCompilableError, recording_threads
from rlrun.kernels.program import AliasedStateError, Program
from rlrun.kernels.self_test import gives_known_result
from rlrun.kernels.trees import describe, with_fresh_containers

P = ParamSpec("P")
R = TypeVar("R")
Signature = tuple[Hashable, ...]

MAX_SIGNATURES = 64  # more means that a changing number is being passed as a constant
_UNSUPPORTED = "steps cannot be compiled with PyTorch {} and this {} ({})"


class RecordingFailed(Exception):
    """An error that no part of the compiler expects: the step's own, or a sign that PyTorch has changed."""


class Runnable(Protocol):
    """A step that has been compiled for one signature: to C, or to a CUDA graph."""

    result: Any

    def run(self, addresses: list[int], arguments: Any = ()) -> None: ...


class StepCompiler:
    """Turns PyTorch steps into generated C or, if `device` is a GPU, into CUDA graphs. A step

    - takes tensors, hashable constants, and dicts, tuples and NamedTuples of them. Each combination of
      constants, shapes, strides and dtypes is compiled on its first call;
    - may read and change, in place, tensors that it closes over, which must keep their address for life;
    - has its Python code run only while it is recorded: anything that changes between calls must be a tensor,
      and random numbers must come in as arguments;
    - returns None or a tree of tensors, which carry no gradient and are overwritten by the next call.

    A step that cannot be compiled runs as it is, and `notify` is told why, once. A compiled step called by
    another becomes part of it. One step must not be called from two threads at a time.

    Nothing here checks the rule about Python code. For code that may break it, there is `guards.GuardedCompiler`.
    """

    def __init__(self, threads: int, notify: Callable[[str], None], device: torch.device = CPU) -> None:
        self.threads = threads
        self.device = device
        self.notify = notify
        self.fault: str | None = None  # why a step last failed to compile
        self.active = True
        self.compiled_steps: set[str] = set()  # the names of those that have run compiled
        self.plain_steps: set[str] = set()  # and of those that have fallen back

    def stop(self, reason: str) -> None:
        """Run every step as plain PyTorch from now on. Only the first reason is told."""
        if self.active:
            self.active = False
            self.notify(f"Taking the plain PyTorch path, because {reason}.")

    def test_itself(self) -> None:
        """Stop, unless a small step compiles and gives its known result."""
        trial = StepCompiler(1, lambda notice: None, self.device)
        try:
            fault = None if gives_known_result(trial, self.device) else "it gives a wrong result"
        except Exception as error:
            fault = _summary(error)
        if fault := trial.fault or fault:
            self.stop_as_unsupported(fault)

    def stop_as_unsupported(self, fault: str) -> None:
        """Stop for a fault that is not any step's own."""
        self.stop(_UNSUPPORTED.format(torch.__version__, "C compiler" if self.device == CPU else "GPU", fault))

    def record(self, step: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Graph:
        """Run a step with no lasting effect, and return what it did."""
        # Only now, as even their imports are of PyTorch's private names.
        from rlrun.kernels.cuda.recorder import record_on_gpu
        from rlrun.kernels.recorder import record

        return record(step, args, kwargs) if self.device == CPU else record_on_gpu(step, args, kwargs, self.device)

    def program_of(self, graph: Graph) -> Runnable:
        return Program(graph, self.threads) if self.device == CPU else GraphProgram(graph, self.device)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Within this, any error but a `NotCompilableError` becomes `RecordingFailed`."""
        if self.device == CPU:
            load_runtime()  # without a compiler, fail before the work of recording
        try:
            yield
        except NotCompilableError:
            raise
        except Exception as error:
            raise RecordingFailed(_summary(error)) from error

    def __call__(self, step: Callable[P, R], name: str) -> Callable[P, R]:
        return CompiledStep(step, name, self)


class CompiledStep:
    """A step with a program for each signature that it has been called with."""

    def __init__(self, step: Callable[..., Any], name: str, compiler: StepCompiler) -> None:
        self.__wrapped__ = step
        self.name = name
        self.is_plain = False
        self._compiler = compiler
        self._programs: dict[Signature, Runnable] = {}
        self._last_program: Runnable | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if recording_threads and threading.get_ident() in recording_threads:
            return self.__wrapped__(*args, **kwargs)
        if self.is_plain or not self._compiler.active:
            self._compiler.plain_steps.add(self.name)
            return self.__wrapped__(*args, **kwargs)
        signature: list[Hashable] = []
        addresses: list[int] = []
        if args or kwargs:
            describe((*args, kwargs) if kwargs else args, signature, addresses)
            signature.append(len(args))
        failure = None
        try:
            key = tuple(signature)
            program = self._last_program = self._find(key) or self._compile(key, args, kwargs)
            program.run(addresses, (args, kwargs))
            return with_fresh_containers(program.result)
        except NotCompilableError as cause:
            self.give_up(cause)
        except AliasedStateError:
            self.give_up("an argument shares memory with a tensor that it changes")
        except RecordingFailed as error:
            failure = self._compiler.fault = str(error)
        result = self.__wrapped__(*args, **kwargs)  # If the fault was the step's own, this raises it.
        if failure:
            self._compiler.plain_steps.add(self.name)
            self._after_failure(failure)
        return result

    def again(self) -> Any:
        """Call a step without arguments once more, when all that has run since is code such as an env's."""
        if (program := self._last_program) is None or self.is_plain or not self._compiler.active:
            return self()
        program.run([])
        return with_fresh_containers(program.result)

    def repeat(self, times: int) -> None:
        """Call a step without arguments `times` times. No other code runs between, so later calls skip the checks."""
        for _ in range(min(times, 2)):  # A guarded step is recorded in both of its first two calls.
            self()
        program = self._last_program if self._compiler.active and not self.is_plain else None
        run = partial(program.run, []) if program else self
        for _ in range(times - 2):
            run()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # as a function would be

    def give_up(self, cause: object) -> None:
        """Run this step as plain PyTorch from now on, and say why."""
        self.is_plain, self._compiler.fault = True, str(cause)
        self._compiler.plain_steps.add(self.name)
        self._compiler.notify(f"{self.name} runs as plain PyTorch: {cause}")

    def _find(self, signature: Signature) -> Runnable | None:
        try:
            return self._programs.get(signature)
        except TypeError:
            raise NotCompilableError("an argument is neither a tensor nor hashable") from None

    def _compile(self, signature: Signature, args: Sequence[Any], kwargs: dict[str, Any]) -> Runnable:
        if len(self._programs) == MAX_SIGNATURES:
            raise NotCompilableError("its constant arguments or shapes keep changing")
        with self._compiler.compiling():
            self._programs[signature] = self._program_of(self._compiler.record(self.__wrapped__, args, kwargs))
        return self._programs[signature]

    def _program_of(self, graph: Graph) -> Runnable:
        program = self._compiler.program_of(graph)
        self._compiler.compiled_steps.add(self.name)
        return program

    def _after_failure(self, failure: str) -> None:
        """The step works, and recording it did not. With rlrun's own steps, the cause is a change in PyTorch."""
        self._compiler.stop_as_unsupported(failure)


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
