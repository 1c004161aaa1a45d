"""Finds the lasting Python state that a function can reach through the names in its code."""

import functools
import gc
import random
import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, MappingView
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, GeneratorType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.kernels.guards.facts import (
    SCALARS,
    ArrayValues,
    Attributes,
    ClassAttributes,
    Contents,
    Fact,
    Identity,
    RandomGenerator,
    RandomState,
    TensorLayout,
    Variable,
)
from rlrun.kernels.guards.names import Names
from rlrun.kernels.guards.origins import is_foreign, is_pure
from rlrun.kernels.guards.problems import Problem

F = TypeVar("F", bound=Fact)

MOST_ITEMS = 1000  # in a container or an array, all of which are compared before every call
_CONTAINERS = (dict, list, set, deque)
_UNCHANGING = (*SCALARS, range, slice, type(...), re.Pattern, PurePath, torch.Size, torch.dtype, torch.device, np.dtype)
_IMMUTABLE_CLASS = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_HEAP_CLASS = 1 << 9
# The attributes through which methods, properties and wrapped functions lead to what they call.
_CALLED = ("__self__", "__func__", "__wrapped__", "fget", "fset")


class Reads:
    """The facts that a step depends on, collected as its functions run.

    An object is *lasting* if it was there before the step: if it is a root, a module or a class, or was found in a
    lasting object. Only those give facts. The step's own temporaries are searched for the lasting objects in them.
    """

    def __init__(self) -> None:
        self._facts: dict[Hashable, Fact] = {}
        self._lasting: dict[int, tuple[object, str]] = {}  # by id, with their paths
        self._visited: set[tuple[int, Names]] = set()

    @property
    def facts(self) -> list[Fact]:
        return list(self._facts.values())

    def add_root(self, value: object, path: str) -> None:
        """Declare that `value` was there before the step."""
        self._lasting.setdefault(id(value), (value, path))

    def visit(self, values: Iterable[object], names: Names) -> None:
        """Note all that code with these names can read, starting from `values`."""
        waiting, temporaries = list(values), {}
        while waiting:
            value = waiting.pop()
            if issubclass(type(value), _UNCHANGING):
                continue
            if issubclass(type(value), type | ModuleType):
                self.add_root(value, value.__name__)  # type: ignore[attr-defined]
            if lasting := self._lasting.get(id(value)):
                if (id(value), names) not in self._visited:
                    self._visited.add((id(value), names))
                    waiting += self._parts(value, lasting[1], names)
            elif id(value) not in temporaries:
                temporaries[id(value)] = value
                waiting += _parts_of_temporary(value, names)

    def visit_globals(self, namespace: dict[str, Any], names: Names) -> None:
        """Note the globals of a function with these names, and all that it can read through them."""
        self.visit(self._attributes(self._fact(Attributes, namespace, ""), names.globals), names)

    def _parts(self, value: Any, path: str, names: Names) -> Iterator[object]:
        """Note the facts of a lasting object, and yield what code with these names can get from it."""
        if isinstance(value, Tensor):
            if nn.parameter.is_lazy(value):
                self.cannot_follow(f"it creates the lazy parameter {path}", names, "Give the layer its input size")
            self._fact(TensorLayout, value, path)
            yield from self._found({f"{path}'s hooks": value._backward_hooks})
            if names.is_foreign and "grad" in (names.attributes or ["grad"]) and value.is_leaf:
                yield from self._variable(value, f"{path}.grad", Tensor.grad)
        elif isinstance(value, type):
            yield from self._class_attributes(value, names)
        elif isinstance(value, ModuleType):
            yield from self._attributes(self._fact(Attributes, vars(value), path), names.attributes or ())
        elif isinstance(value, RandomGenerator) and not isinstance(value, random.SystemRandom):
            self._fact(RandomState, value, path)
        elif isinstance(value, (*_CONTAINERS, np.ndarray)) and _size(value) > MOST_ITEMS:
            self.cannot_follow(f"it reads {path}, which has over {MOST_ITEMS} items", names, "Keep them in a tensor")
        elif isinstance(value, np.ndarray):
            self._fact(ArrayValues, value, path)
        elif isinstance(value, MappingProxyType | MappingView):
            yield from self._found({path: gc.get_referents(value)[0]})
        else:
            yield from self._items(value, path)
            yield from self._callees(value, path, names)
            yield from self._instance_attributes(value, path, names)

    def _items(self, value: Any, path: str) -> Iterator[object]:
        if isinstance(value, tuple | frozenset):
            yield from self._found({f"{path}[{position}]": item for position, item in enumerate(value)})
        elif isinstance(value, _CONTAINERS):
            items = self._fact(Contents, value, path).items
            for key, item in items if isinstance(value, dict) else enumerate(items):
                self.add_root(key, f"a key of {path}")
                self.add_root(item, _item_path(path, key))
            yield from _parts_of_container(value)

    def _callees(self, value: Any, path: str, names: Names) -> Iterator[object]:
        """What calling a function, or reading a property, can reach beyond its arguments and its globals."""
        if isinstance(value, FunctionType):
            defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            self._found({f"a default of {value.__qualname__} ({number})": each for number, each in enumerate(defaults)})
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                variable = self._fact(Variable, cell, name) if is_foreign(value.__globals__) else None
                yield from self._found({name: (variable or Variable(cell, name)).value})
        elif isinstance(value, functools.partial):
            if isinstance(value.func, BuiltinFunctionType) and not is_pure(value.func):
                self.cannot_follow(f"it calls {value.func.__name__} through {path}", names)
            yield from self._found({path: value.func, f"{path}.args": value.args, f"{path}.keywords": value.keywords})
        elif callable(value) or isinstance(value, property | classmethod):
            for name in _CALLED:
                if (part := _own_attribute(value, name)) is not None and not isinstance(part, ModuleType):
                    # A method's object is named after its class, but np.random.normal's is np.random.
                    owner = path.rpartition(".")[0] if isinstance(part, RandomGenerator) else type(part).__name__
                    yield from self._found({(name == "__self__" and owner) or path: part})

    def _instance_attributes(self, value: Any, path: str, names: Names) -> Iterator[object]:
        kind = type(value)
        if _is_the_compilers(value):
            return
        if _has_hidden_state(value):
            self.cannot_follow(f"it uses {path}, a {kind.__name__}, whose state rlrun cannot follow", names)
        if isinstance(attributes := _own_attribute(value, "__dict__"), dict):
            if not kind.__flags__ & _IMMUTABLE_CLASS:
                self._fact(Identity, value, path)
            if not isinstance(value, FunctionType) or is_foreign(value.__globals__):
                yield from self._attributes(self._fact(Attributes, attributes, path), names.attributes)
        for name, slot in _slots(kind, names):
            yield from self._variable(value, f"{path}.{name}", slot)
        yield kind

    def _variable(self, holder: object, path: str, slot: Any) -> list[object]:
        variable: Any = self._facts.setdefault((id(holder), slot), Variable(holder, path, slot))
        return self._found({path: variable.value})

    def _class_attributes(self, kind: type, names: Names) -> Iterator[object]:
        for base in kind.__mro__:
            if not base.__flags__ & _IMMUTABLE_CLASS and base.__module__ not in ("abc", "typing"):
                (attributes,) = gc.get_referents(vars(base))  # the dict behind the read-only view
                fact = self._fact(ClassAttributes, attributes, base)
                wanted = names.attributes or [name for name in attributes if not name.startswith("_")]
                yield from self._attributes(fact, wanted)

    def _attributes(self, fact: Attributes, names: Iterable[str] | None) -> list[object]:
        found = self._found(fact.note(names))
        # What the step has put in their place may lead to other lasting objects.
        return [*found, *(fact.holder[name] for name in names or () if name in fact.holder)]

    def _found(self, parts: dict[str, object]) -> list[object]:
        """Declare these parts of a lasting object, given by their paths, to be lasting too."""
        for path, part in parts.items():
            self.add_root(part, path)
        return list(parts.values())

    def _fact(self, kind: type[F], holder: object, label: Any) -> F:
        if (key := (id(holder), kind)) not in self._facts:
            self._facts[key] = kind(holder, label)
        return self._facts[key]  # type: ignore[return-value]

    def cannot_follow(self, what: str, names: Names, way_out: str = "Use it outside the step") -> None:
        """Called for state that no fact describes. rlrun's and PyTorch's own code is trusted not to depend on it."""
        if names.is_foreign and names.attributes is None:
            raise Problem("it looks up attributes by a name that it works out", "Name them in the code, or use a dict")
        if names.is_foreign:
            raise Problem(what, way_out)


def _parts_of_temporary(value: Any, names: Names) -> Iterator[object]:
    if isinstance(value, (Tensor, np.ndarray, GeneratorType, FunctionType)) or _is_the_compilers(value):
        return
    yield from _parts_of_container(value)
    if isinstance(value, Iterator | MappingView | functools.partial):  # They hide the container that they give out.
        yield from gc.get_referents(value)
    if isinstance(attributes := _own_attribute(value, "__dict__"), dict):
        yield from (part for name, part in attributes.items() if names.attributes is None or name in names.attributes)
    yield from (Variable(value, name, slot).value for name, slot in _slots(type(value), names))
    yield _own_attribute(value, "__self__")
    yield type(value)


def _is_the_compilers(value: object) -> bool:
    return str(type(value).__module__).startswith("rlrun.kernels.")


def _parts_of_container(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return [*dict.keys(value), *dict.values(value)]
    return list(value) if isinstance(value, (*_CONTAINERS, tuple, frozenset)) else ()


def _own_attribute(value: object, name: str) -> Any:
    """The attribute, or None, without running any `__getattr__`."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return None


def _slots(kind: type, names: Names) -> Iterator[tuple[str, MemberDescriptorType]]:
    for base in kind.__mro__:
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if isinstance(slot, MemberDescriptorType) and (names.attributes is None or name in names.attributes):
                    yield name, slot


def _has_hidden_state(value: object) -> bool:
    """Whether an object is of a class written in C that can change, such as an iterator, a file or a queue."""
    if isinstance(value, Iterator):
        return not isinstance(type(value).__next__, FunctionType)
    if callable(value) or isinstance(value, (*_CONTAINERS, tuple, frozenset)) or hasattr(type(value), "__get__"):
        return False
    kind = type(value)
    is_python_class = kind.__flags__ & _HEAP_CLASS and not kind.__flags__ & _IMMUTABLE_CLASS
    is_known = kind is object or kind.__module__.partition(".")[0] in ("torch", "numpy", "types", "typing")
    return not (is_python_class or is_known)


def _size(value: Any) -> int:
    return int(value.size) if isinstance(value, np.ndarray) else len(value)


def _item_path(path: str, key: object) -> str:
    owner, _, name = path.rpartition(".")
    if name in ("_modules", "_parameters", "_buffers"):
        return f"{owner}.{key}"
    return f"{path}[{key!r}]" if isinstance(key, SCALARS) else f"a value of {path}"
