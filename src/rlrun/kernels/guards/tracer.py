"""Watches a step's Python while it is recorded, for what it reads and for what a compiled step could not repeat."""

import re
import sys
import traceback
from collections.abc import Callable, Iterable
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from rlrun.kernels.guards.names import Names, lines_that_use, names_in
from rlrun.kernels.guards.origins import is_foreign, is_pure, package_of
from rlrun.kernels.guards.problems import NotAskedFor, Problem, source_line
from rlrun.kernels.guards.reads import Reads
from rlrun.system.garbage import without_garbage_collection
from rlrun.system.own_code import is_installed

# Their own state is no part of a step's result, and neither is that of anything they call.
_UNWATCHED = (
    *("rlrun.run.", "rlrun.system.", "rlrun.sweeps.", "rlrun.algorithms.meter", "rlrun.kernels.build"),
    *("importlib", "warnings", "torch.utils.hooks", "torch._ops", "torch._library.simple_registry"),
)
# These only pass a call on, and its result back.
_PASSING_ON = ("rlrun.kernels.", "torch.overrides")
# A user's code may patch the functions of these, or register hooks in them.
_WITH_WATCHED_GLOBALS = ("rlrun.", "torch.nn.")
_NO_NAMES = Names(frozenset())
NOISE = "Draw noise with PyTorch, as torch.randn does, or pass it in as an argument"
# The methods that change an attribute of another name.
_SETTERS = {"training": ("train", "eval"), "data": ("data", "requires_grad_", "register_hook")}


class _Call(NamedTuple):
    names: Names
    may_compile: bool | None  # what the nearest object with a `compilable` says


class Tracer:
    """Runs one step under `sys.setprofile`. `reads` then holds the facts that it depended on.

    A method of the user's may be compiled if its object says `compilable = True`. Other code follows its caller, and
    where no caller says, `compilable` decides.
    """

    def __init__(self, compilable: bool) -> None:
        self.reads = Reads()
        self.problem: Problem | None = None  # It is kept, in case the step catches it.
        self.foreign_code: dict[CodeType, None] = {}  # in the order in which it first ran
        self._compilable = compilable
        self._calls = [_Call(_NO_NAMES, None)]
        self._unwatched_depth = 0
        self._users_packages: set[str] = set()

    def run(self, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call the step. Raise a `Problem` before it does anything that could not be undone."""
        self.reads.add_root(step, getattr(step, "__qualname__", type(step).__name__))
        with torch._C.DisableTorchFunction():
            self.reads.visit([step], _NO_NAMES)
        # A finaliser that ran by chance would look like a part of the step.
        with without_garbage_collection(), torch.set_grad_enabled(torch.is_grad_enabled()):
            outer = sys.getprofile()
            sys.setprofile(self._on_event)
            try:
                return step(*args, **kwargs)
            finally:
                sys.setprofile(None)
                getattr(outer, "enable", lambda: sys.setprofile(outer))()  # cProfile's object must put itself back.

    def line_of(self, path: str, writes: bool) -> str | None:
        """The user's line that most likely reads or writes the state at `path`."""
        words = re.findall(r"[A-Za-z_]\w*", path)
        setters = _SETTERS.get(words[-1], ()) if writes and words else ()
        codes = [code for code in self.foreign_code if not is_installed(code.co_filename)] or self.foreign_code
        for name in (*setters, *reversed(words), *_SETTERS["data"]):
            uses = [(code, *use) for code in codes for use in lines_that_use(code, name)]
            if uses:
                code, line, _ = max(uses, key=lambda use: use[2] == writes)
                return source_line(code.co_filename, line)
        return next((source_line(code.co_filename, code.co_firstlineno) for code in codes), None)

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if self._unwatched_depth:
            self._unwatched_depth += (event == "call") - (event == "return")
            return
        try:
            if event == "c_call" and not frame.f_globals.get("__name__", "").startswith(_PASSING_ON):
                self._on_c_call(frame, argument)
            elif event == "call":
                with torch._C.DisableTorchFunction():
                    self._on_call(frame)
            elif event == "return":
                self._calls.pop()
                if (names := self._calls[-1].names) is not _NO_NAMES:
                    with torch._C.DisableTorchFunction():
                        self.reads.visit([argument], names)
        except Problem as problem:
            problem.line = problem.line or users_line(reversed(list(traceback.walk_stack(frame))))
            self.problem = problem
            raise
        except Exception as error:  # Python drops a profile function that fails, so the rest would go unwatched.
            self.problem = Problem(f"what it reads cannot be followed ({error})", "It still gives the right result")
            raise self.problem from error

    def _on_call(self, frame: FrameType) -> None:
        code, namespace, caller = frame.f_code, frame.f_globals, self._calls[-1]
        foreign = is_foreign(namespace)
        module = "" if foreign else namespace["__name__"]
        if code.co_name == "__torch_dispatch__" or module.startswith(_UNWATCHED):
            self._unwatched_depth = 1
            return
        if module.startswith(_PASSING_ON):
            self._calls.append(_Call(_NO_NAMES, caller.may_compile))
            return
        variables = frame.f_locals
        owner = variables.get(code.co_varnames[0]) if code.co_argcount else None
        said = getattr(type(owner), "compilable", None) if code.co_varnames[:1] == ("self",) else None
        may_compile = bool(said) if foreign and said is not None else caller.may_compile
        names = names_in(code, foreign)
        self._calls.append(_Call(names, may_compile))
        if foreign:
            self.foreign_code[code] = None
            if not (self._compilable if may_compile is None else may_compile):
                raise NotAskedFor(code.co_qualname, "", source_line(code.co_filename, code.co_firstlineno))
            if said is not None or not is_installed(code.co_filename):
                self._users_packages.add(package_of(namespace))
        # The globals of an installed library are its caches.
        if module.startswith(_WITH_WATCHED_GLOBALS) or package_of(namespace) in self._users_packages:
            self.reads.visit_globals(namespace, names)
        imported = [sys.modules.get(name) for each in names.modules for name in (each, each.partition(".")[0])]
        self.reads.visit([*variables.values(), *imported], names)

    def _on_c_call(self, frame: FrameType, function: Any) -> None:
        if is_pure(function):
            return
        # The user knows it as the function that their own line calls.
        names = [function.__qualname__]
        callers = [each.f_code.co_qualname for each, _ in takewhile(_is_in_a_library, traceback.walk_stack(frame))]
        names += [name for name in callers if "<locals>" not in name]  # which leaves out decorators
        called = names[-1] if self.foreign_code else names[0]
        is_noise = re.search("rand|seed|rng", f"{names[0]} {called}", re.IGNORECASE)
        way_out = NOISE if is_noise else "Do that outside the step, or log with self.meter.record"
        raise Problem(f"it calls {called.rpartition('.')[2]}()", way_out)


def _is_in_a_library(place: tuple[FrameType, int]) -> bool:
    return not is_foreign(place[0].f_globals)


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str | None:
    """The innermost line of the user's own in a stack, which is given from the outside in."""
    lines = [(frame.f_code.co_filename, line) for frame, line in frames if is_foreign(frame.f_globals)]
    own = [place for place in lines if not is_installed(place[0])] or lines
    return source_line(*own[-1]) if own else None
