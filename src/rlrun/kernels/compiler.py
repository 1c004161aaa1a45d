"""The entry point: wraps a step so that each call runs the program for its arguments' signature."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar

import torch

from rlrun.kernels.build import load_runtime
from rlrun.kernels.graph import NotCompilableError, recording_threads
from rlrun.kernels.program import AliasedStateError, Program
from rlrun.kernels.self_test import gives_known_result
from rlrun.kernels.trees import describe, with_fresh_containers

P = ParamSpec("P")
R = TypeVar("R")

MAX_SIGNATURES = 64  # more means that a changing number is being passed as a constant
_UNSUPPORTED = "steps cannot be compiled with PyTorch {} and this C compiler ({})"


class _RecordingFailed(Exception):
    """An error that no part of the compiler expects: the step's own, or a sign that PyTorch has changed."""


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
        self._stopped, self._pauses = False, 0
        self._generation = 0  # leads each signature
        self._fault: str | None = None  # why a step last failed to compile
        self.active = True  # neither stopped nor paused
        self.compiled_steps: set[str] = set()  # the names of those that have run compiled
        self.plain_steps: set[str] = set()  # and of those that have fallen back

    def stop(self, reason: str) -> None:
        """Run every step as plain PyTorch from now on. Only the first reason is told."""
        if not self._stopped:
            self._stopped, self.active = True, False
            self._notify(f"Taking the plain PyTorch path, because {reason}.")

    def record_again(self) -> None:
        """Have each step recorded anew at its next call, because something that it had built in has changed."""
        self._generation += 1

    def pause(self) -> None:
        """Run every step as plain PyTorch until the matching `unpause`."""
        self._pauses += 1
        self.active = False

    def unpause(self) -> None:
        self._pauses = max(self._pauses - 1, 0)
        self.active = not (self._pauses or self._stopped)

    def test_itself(self) -> None:
        """Stop, unless a small step compiles and gives its known result."""
        trial = StepCompiler(1, lambda notice: None)
        try:
            fault = None if gives_known_result(trial) else "it gives a wrong result"
        except Exception as error:
            fault = _summary(error)
        if fault := trial._fault or fault:
            self.stop(_UNSUPPORTED.format(torch.__version__, fault))

    def __call__(self, step: Callable[P, R], name: str) -> Callable[P, R]:
        programs: dict[tuple[Hashable, ...], Program] = {}
        plain = False

        def give_up(cause: object) -> None:
            nonlocal plain
            plain, self._fault = True, str(cause)
            self.plain_steps.add(name)
            self._notify(f"{name} runs as plain PyTorch: {cause}")

        def compiled(*args: Any, **kwargs: Any) -> Any:
            if plain or not self.active or (recording_threads and threading.get_ident() in recording_threads):
                if self._stopped:
                    self.plain_steps.add(name)
                return step(*args, **kwargs)
            signature: list[Hashable] = [self._generation]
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
                    if any(earlier[0] != self._generation for earlier in programs):
                        programs.clear()
                    if len(programs) == MAX_SIGNATURES:
                        raise NotCompilableError("its constant arguments or shapes keep changing")
                    program = programs[key] = self._compile(step, args, kwargs)
                    self.compiled_steps.add(name)
                program.run(addresses)
                return with_fresh_containers(program.result)
            except NotCompilableError as cause:
                give_up(cause)
            except AliasedStateError:
                give_up("an argument shares memory with a tensor that it changes")
            except _RecordingFailed as failure:
                self._fault = str(failure)
            result = step(*args, **kwargs)  # If the fault was the step's own, this raises it.
            if not plain:
                self.plain_steps.add(name)
                self.stop(_UNSUPPORTED.format(torch.__version__, self._fault))
            return result

        return compiled

    def _compile(self, step: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Program:
        load_runtime()  # without a compiler, fail before the work of recording
        try:
            from rlrun.kernels.recorder import record  # Even its imports are of private names.

            return Program(record(step, args, kwargs), self._threads)
        except NotCompilableError:
            raise
        except Exception as error:
            raise _RecordingFailed(_summary(error)) from error


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
