"""Records the Python state that compiled steps depend on, so that a change to it is found in microseconds."""

import functools
import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from types import MethodType, ModuleType
from typing import Any

from torch import Tensor, nn

# Their code keeps no state of its own between the calls of a step.
_KNOWN_PACKAGES = {"rlrun", "torch", "numpy", "pydantic", "gymnasium", *sys.stdlib_module_names} - {"unittest"}
_tensor_hooks = operator.attrgetter("_backward_hooks")
_requires_grad = operator.attrgetter("requires_grad")

# Given an object and an attribute's name, whether no step reads that attribute.
Unread = Callable[[object, str], bool]


class Snapshot:
    """A record of the attributes, containers, tensor addresses and classes that can be reached from `roots`.

    Tensors' values are no part of it, since a compiled step reads them anew in each call. `code` holds the modules
    whose functions and classes the steps may call.
    """

    def __init__(self, roots: Mapping[str, object], code: Iterable[ModuleType], unread: Unread) -> None:
        self.own_code: list[str] = []  # where there are hooks, or a user's functions and classes
        self._unread = unread
        self._seen: dict[int, object] = {}
        # Parallel lists, so that each comparison is one loop in C.
        self._entry_paths: list[str] = []
        self._holders: list[Any] = []
        self._keys: list[Any] = []
        self._values: list[object] = []
        self._containers: dict[str, Any] = {}
        self._objects: dict[str, object] = {}
        self._attribute_names: dict[str, set[str]] = {}
        self._tensors: dict[str, Tensor] = {}
        self._namespaces: dict[str, Mapping[str, Any]] = {}
        for path, root in roots.items():
            self._visit(root, path)
        for module in code:
            self._note_namespace(module, module.__name__)
        for name, hooks in vars(nn.modules.module).items():
            if name.startswith("_global") and name.endswith("_hooks"):
                self._note_hooks(hooks, f"torch.nn.modules.module.{name}")
        self._sizes = self._current_sizes()
        self._classes = list(map(type, self._objects.values()))
        self._aliases = [tensor.detach() for tensor in self._tensors.values()]  # so that no address is used again
        self._layouts = self._current_layouts()
        self._definitions = [dict(namespace) for namespace in self._namespaces.values()]

    def layers(self) -> dict[str, nn.Module]:
        return {path: owner for path, owner in self._objects.items() if isinstance(owner, nn.Module)}

    def first_change(self) -> str | None:
        """The path of something that has changed, or None."""
        return (
            self._resized_container()
            or self._replaced_entry()
            or self._changed_class()
            or self._changed_tensor()
            or self._replaced_definition()
        )

    def _visit(self, value: Any, path: str) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if _is_own_code(value):
            self.own_code.append(path)
        elif isinstance(value, Tensor):
            self._tensors[path] = value
            if _tensor_hooks(value):
                self.own_code.append(path)
        elif isinstance(value, dict | list | tuple):
            self._containers[path] = value
            for position, key in enumerate(value if isinstance(value, dict) else range(len(value))):
                self._note_entry(value, key, f"{path}.{key if isinstance(key, str) else position}")
        elif _package(type(value)) in ("rlrun", "torch") and hasattr(value, "__dict__"):
            self._note_object(value, path)

    def _note_entry(self, holder: Any, key: Any, path: str) -> None:
        self._entry_paths.append(path)
        self._holders.append(holder)
        self._keys.append(key)
        self._values.append(holder[key])
        self._visit(holder[key], path)

    def _note_object(self, owner: object, path: str) -> None:
        attributes = vars(owner)
        self._objects[path], self._containers[path], self._attribute_names[path] = owner, attributes, set(attributes)
        for name, value in attributes.items():
            if isinstance(owner, nn.Module) and "_hook" in name:
                if name.endswith("_hooks") and "state_dict" not in name:
                    self._note_hooks(value, f"{path}.{name}")
            elif not self._unread(owner, name):
                self._note_entry(attributes, name, f"{path}.{name}")
        for kind in type(owner).__mro__:
            self._note_namespace(kind, kind.__name__)

    def _note_hooks(self, hooks: Any, path: str) -> None:
        self._containers[path] = hooks
        if hooks:
            self.own_code.append(path)

    def _note_namespace(self, owner: ModuleType | type, path: str) -> None:
        if isinstance(owner, type) and _package(owner) not in ("rlrun", "torch"):
            return
        full_path = f"{owner.__module__}.{path}" if isinstance(owner, type) else path
        if full_path in self._namespaces:
            return
        self._namespaces[full_path] = vars(owner)
        for name, value in vars(owner).items():
            if isinstance(value, type) and isinstance(owner, ModuleType) and value.__module__ == owner.__name__:
                self._note_namespace(value, name)
            # A NamedTuple's `__new__` is generated outside any package.
            elif (callable(value) or isinstance(value, property)) and name != "__new__" and _is_own_code(value):
                self.own_code.append(f"{full_path}.{name}")

    def _current_sizes(self) -> list[int]:
        return list(map(len, self._containers.values()))

    def _resized_container(self) -> str | None:
        if (sizes := self._current_sizes()) == self._sizes:
            return None
        for path in itertools.compress(self._containers, map(operator.ne, sizes, self._sizes)):
            if path not in self._objects:
                return path
            owner, names = self._objects[path], self._attribute_names[path]
            # A new attribute matters only where it hides one of the class's, as a patched method does.
            for name in vars(owner).keys() ^ names:
                if (name in names and not self._unread(owner, name)) or _hides(owner, name):
                    return f"{path}.{name}"
        self._sizes = sizes
        return None

    def _replaced_entry(self) -> str | None:
        replaced = map(operator.is_not, map(operator.getitem, self._holders, self._keys), self._values)
        try:
            return next(itertools.compress(self._entry_paths, replaced), None)
        except KeyError as missing:  # One entry has gone, and another has come.
            return self._entry_paths[self._keys.index(missing.args[0])]

    def _changed_class(self) -> str | None:
        changed = map(operator.is_not, map(type, self._objects.values()), self._classes)
        return next(itertools.compress(self._objects, changed), None)

    def _current_layouts(self) -> list[list[Any]]:
        aspects: list[Callable[[Tensor], Any]] = [Tensor.data_ptr, Tensor.stride, _requires_grad]
        tensors = self._tensors.values()
        return [*(list(map(aspect, tensors)) for aspect in aspects), list(map(bool, map(_tensor_hooks, tensors)))]

    def _changed_tensor(self) -> str | None:
        for now, before in zip(self._current_layouts(), self._layouts, strict=True):
            if now != before:
                return next(itertools.compress(self._tensors, map(operator.ne, now, before)))
        return None

    def _replaced_definition(self) -> str | None:
        if list(self._namespaces.values()) == self._definitions:
            return None
        for (path, now), before in zip(self._namespaces.items(), self._definitions, strict=True):
            for name in now.keys() | before.keys():
                # Python keeps caches of its own under such names, as when an instance is first copied.
                is_cache = name.startswith("__") and not callable(now.get(name))
                if now.get(name) is not before.get(name) and not is_cache:
                    return f"{path}.{name}"
        self._definitions = [dict(namespace) for namespace in self._namespaces.values()]
        return None


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_own_code(value: object) -> bool:
    """Whether this is a user's function or class, or an instance of one."""
    if isinstance(value, functools.partial | functools.partialmethod):
        return _is_own_code(value.func)
    if isinstance(value, property):
        return _is_own_code(value.fget)
    if isinstance(value, MethodType | staticmethod | classmethod):
        return _is_own_code(value.__func__)
    if inspect.isfunction(value):
        # `functools.wraps` copies `__module__`, so a function's globals say where it was written.
        package = str(value.__globals__.get("__name__")).partition(".")[0]
        return package not in _KNOWN_PACKAGES or _is_own_code(getattr(value, "__wrapped__", None))
    return _package(value if isinstance(value, type) else type(value)) not in _KNOWN_PACKAGES


def _hides(owner: object, name: str) -> bool:
    return hasattr(type(owner), name) and not isinstance(getattr(type(owner), name), functools.cached_property)
