"""Checksums of the objects that are passed from Python, which have no module whose file could be read.

A checksum covers an object's bytecode, the user's other classes and functions that it refers to, and the values that
it holds or captures. It depends neither on the process, nor on the file or cell that holds the code, nor on comments.
"""

import dis
import functools
import hashlib
import linecache
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from rlrun.system.own_code import code_digests, is_installed

_CONSTANTS = (type(None), type(...), bool, int, float, complex, bytes, range, PurePath, Enum)
_DESCRIPTORS = (staticmethod, classmethod, property, functools.cached_property)

_Place = tuple[int, str]  # the id of what holds a value, and the value's name there

# Code also uses lists and attributes as logs and counters. What a run itself did to a value is no edit of the user's,
# so a value that is still as a run left it counts as what it was before that run.
_before_a_run: dict[tuple[_Place, str], str] = {}


class Fingerprint:
    """An object's `checksum`, and in `sources` the text of each file or notebook cell that holds some of its code."""

    def __init__(self, thing: Any, *, forgiving: bool = True) -> None:
        """Unless it is `forgiving`, the changes that runs have made count too."""
        self._before_a_run = _before_a_run if forgiving else {}
        self.sources: dict[str, str] = {}
        self._thing = thing
        self._values: dict[_Place, str] = {}
        self._definitions: list[type | FunctionType] = []
        self._open: list[int] = []  # the containers that are being described, any of which may hold itself
        texts = [self._of_variable(thing, "", thing)]
        texts += map(self._of_definition, self._definitions)  # The list grows as it is read.
        self.checksum = _digest(" ".join(texts))

    def accept_changes(self) -> None:
        """Call it when a run has ended, so that what the run changed does not alter the object's next checksum."""
        for place, now in Fingerprint(self._thing)._values.items():
            if (before := self._values.get(place, now)) != now:
                _before_a_run[place, now] = _before_a_run.get((place, before), before)

    def _of_variable(self, owner: object, name: str, value: Any) -> str:
        try:
            digest = _digest(self._of(value))
        except RecursionError:  # Too deep to tell, so it never passes for the same.
            digest = secrets.token_hex(6)
        self._values[id(owner), name] = digest
        return self._before_a_run.get(((id(owner), name), digest), digest)

    def _of(self, thing: Any) -> str:
        if isinstance(thing, _CONSTANTS):
            return repr(thing)
        if isinstance(thing, str):
            return repr(thing) + self._of_registered_env(thing)
        if isinstance(thing, ModuleType):
            return thing.__name__
        if isinstance(thing, CodeType):
            return f"{thing.co_code.hex()} {thing.co_names} {self._of(thing.co_consts)}"
        if isinstance(thing, type | FunctionType):
            return self._reference_to(thing)
        if id(thing) in self._open:
            return f"itself {self._open.index(id(thing))}"
        self._open.append(id(thing))
        try:
            return self._of_container(thing)
        finally:
            self._open.pop()

    def _of_registered_env(self, text: str) -> str:
        """A text may be the id of an env that the user's code has registered."""
        spec = getattr(sys.modules.get("gymnasium"), "registry", {}).get(text)
        if spec is None or id(spec) in self._open:
            return ""
        creator = spec.entry_point or spec.vector_entry_point
        if isinstance(creator, str) and _is_users(module := creator.partition(":")[0]):
            is_in_script = module == "__main__"
            creator = getattr(sys.modules[module], creator.partition(":")[2], None) if is_in_script else _files(module)
        self._open.append(id(spec))
        try:
            return self._of((creator, spec.kwargs, spec.max_episode_steps, spec.additional_wrappers))
        finally:
            self._open.pop()

    def _of_container(self, thing: Any) -> str:
        kind = type(thing)
        if kind in (tuple, list, dict, set, frozenset):
            texts = [self._of(item) for item in (thing.items() if kind is dict else thing)]
            return f"{kind.__name__}({','.join(sorted(texts) if kind in (set, frozenset) else texts)})"
        if isinstance(thing, MethodType):
            return self._of((thing.__self__, thing.__func__))
        if isinstance(thing, _DESCRIPTORS):
            return self._of([getattr(thing, name, None) for name in ("__func__", "fget", "fset", "func")])
        return self._of(kind) + self._of(_contents(thing))

    def _reference_to(self, thing: type | FunctionType) -> str:
        module = thing.__module__ if isinstance(thing, type) else thing.__globals__.get("__name__", thing.__module__)
        is_closure = isinstance(thing, FunctionType) and thing.__closure__  # A library's may wrap the user's code.
        if not (_is_users(module) or is_closure):
            return f"{module}.{thing.__qualname__}"
        if thing not in self._definitions:
            self._definitions.append(thing)
        return f"#{self._definitions.index(thing)}"

    def _of_definition(self, thing: type | FunctionType) -> str:
        if isinstance(thing, type):
            # The fields of a Settings class are in the config.
            members = {n: m for n, m in vars(thing).items() if _is_code(n, m) or not _is_bookkeeping(thing, n)}
            texts = [f"{name}={self._of_variable(thing, name, members[name])}" for name in sorted(members)]
            return f"{thing.__name__} {self._of(thing.__bases__)} {texts}"
        is_users = _is_users(thing.__globals__.get("__name__"))
        texts = [self._of_variable(*variable) for variable in _captured(thing, with_globals=is_users)]
        if is_users and (source := "".join(linecache.getlines(file := thing.__code__.co_filename))):
            self.sources[file] = source
        defaults = self._of_variable(thing, "defaults", (thing.__defaults__, thing.__kwdefaults__))
        return f"{self._of(thing.__code__)} {defaults} {texts}"


def _is_code(name: str, member: Any) -> bool:
    """Python 3.14 keeps a class's annotations in a function, which is none of the user's code."""
    return isinstance(member, (FunctionType, *_DESCRIPTORS)) and not name.startswith("__annotate")


def _is_bookkeeping(kind: type, name: str) -> bool:
    return name.startswith(("__", "_abc_")) or hasattr(kind, "__pydantic_core_schema__")


def _contents(thing: Any) -> Any:
    """What tells an instance from another of its class. It is None for one that cannot be copied, such as a file."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if type(thing).__module__.startswith("rlrun.") and not hasattr(thing, "__pydantic_core_schema__"):
        return None  # A part of a run, which a callback may keep.
    try:
        if torch and isinstance(thing, torch.Tensor):
            raw = thing.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy()
            return str(thing.dtype), tuple(thing.shape), raw
        if numpy and isinstance(thing, numpy.memmap):  # It may be far too large to read.
            return thing.filename, thing.offset, thing.shape
        if numpy and isinstance(thing, numpy.ndarray) and not thing.dtype.hasobject:
            return str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
        if (wrapped := getattr(thing, "__dict__", {}).get("__wrapped__")) is not None:
            return wrapped
        parts = thing.__reduce_ex__(4)  # as `copy` takes it apart
        return parts if isinstance(parts, str) else [*parts[:3], *(list(items or ()) for items in parts[3:5])]
    except Exception:
        return None


def _captured(function: FunctionType, with_globals: bool) -> Iterator[tuple[object, str, Any]]:
    """The holder, name and value of each variable that a function reads from outside, unless it also assigns it."""
    names: dict[str, list[str]] = {}
    for code in _nested(function.__code__):
        for instruction in dis.get_instructions(code):
            names.setdefault(instruction.opname, []).append(instruction.argval)
    read = [*names.get("LOAD_GLOBAL", ()), *names.get("LOAD_NAME", ())] if with_globals else []
    attributes = [*names.get("LOAD_ATTR", ()), *names.get("LOAD_METHOD", ())]
    skipped = {"__name__", "__file__", *names.get("STORE_GLOBAL", ()), *names.get("STORE_DEREF", ())}

    scope = function.__globals__
    variables: dict[str, tuple[object, Any]] = {name: (scope, scope[name]) for name in read if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            variables[name] = cell, cell.cell_contents
    for name, (holder, value) in variables.items():
        if name in skipped:
            continue
        yield holder, name, value
        if isinstance(value, ModuleType) and _is_users(value.__name__):  # as in `my_envs.Maze`
            yield from ((value, each, _in_module(value, each)) for each in dict.fromkeys(attributes))
    for module in filter(_is_users, names.get("IMPORT_NAME", ()) if with_globals else ()):
        yield function, module, _files(module)


def _in_module(module: ModuleType, name: str) -> Any:
    value = vars(module).get(name)
    return _files(value.__name__) if isinstance(value, ModuleType) and _is_users(value.__name__) else value


def _files(module: str) -> list[str]:
    """The checksums of a module's file and of the user's files that it imports."""
    return list(code_digests([module]).values())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_users(module: object) -> bool:
    top = str(module).partition(".")[0]
    if top == "__main__":
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    return top != "rlrun" and top not in sys.stdlib_module_names and not (file and is_installed(file))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
