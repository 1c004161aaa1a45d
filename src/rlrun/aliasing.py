"""Makes the released names in `rlrun.aliases` work. Each is set up when the module that it concerns is imported."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from rlrun.aliases import ARGUMENTS, COMMAND_MODULES, MEMBERS, MODULES, NAMES


class AliasFinder:
    """An entry of `sys.meta_path`, which answers only for the modules in the table."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("rlrun."):
            return None
        for old, new in MODULES.items():
            if f"{name}.".startswith(f"{old}."):
                return ModuleSpec(name, _MovedModule(new + name.removeprefix(old)))  # type: ignore[arg-type]
        has_old_names = name in (*NAMES, *MEMBERS, *ARGUMENTS, *COMMAND_MODULES)
        if has_old_names and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
            return spec
        return None


class _MovedModule:
    """Puts the module itself under its old name too, so that there is one copy of its classes and its state."""

    def __init__(self, new_name: str) -> None:
        self._new_name = new_name

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self._new_name)


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        name = module.__name__
        for path, renamed in ARGUMENTS.get(name, {}).items():
            *classes, function = path.split(".")
            owner = functools.reduce(getattr, classes, module)
            setattr(owner, function, _with_old_arguments(getattr(owner, function), renamed))
        for class_name, renamed in MEMBERS.get(name, {}).items():
            _add_old_members(getattr(module, class_name), renamed)
        if name in COMMAND_MODULES:
            run_command = import_module("rlrun.cli.parser").run_command
            vars(module)["main"] = functools.partial(run_command, name.removeprefix("rlrun.cli."))
        if name in NAMES:
            vars(module)["__getattr__"] = functools.partial(_old_name, name)


def _old_name(module: str, name: str) -> Any:
    if name not in NAMES[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, new_name = NAMES[module][name].rpartition(".")
    return getattr(import_module(home or module), new_name)


def _with_old_arguments(function: Callable[..., Any], renamed: dict[str, str]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # The old keyword wins, because `dataclasses.replace` passes the field's present value under the new one.
        for old in renamed if kwargs else ():
            if old in kwargs:
                kwargs[renamed[old]] = kwargs.pop(old)
        return function(*args, **kwargs)

    # It takes either name. Tools that check a released call against it must find the old one.
    signature, old_names = inspect.signature(function), {new: old for old, new in renamed.items()}
    parameters = [each.replace(name=old_names.get(each.name, each.name)) for each in signature.parameters.values()]
    vars(call)["__signature__"] = signature.replace(parameters=parameters)
    return call


def _add_old_members(cls: Any, renamed: dict[str, str]) -> None:
    methods = {old: new for old, new in renamed.items() if inspect.isfunction(vars(cls).get(new))}
    for old in renamed.keys() - methods.keys():
        setattr(cls, old, _forwarding_to(renamed[old]))
    earlier_hook = vars(cls).get("__init_subclass__")

    def give_both_names(subclass: Any) -> None:
        """A method that is overridden under either name is then overridden under both."""
        for names in methods.items():
            for defined, other in (names, reversed(names)):
                if defined in vars(subclass) and other not in vars(subclass):
                    setattr(subclass, other, vars(subclass)[defined])
        for child in subclass.__subclasses__():
            give_both_names(child)

    def on_subclass(subclass: type, **options: Any) -> None:
        give_both_names(subclass)
        (earlier_hook.__get__(None, subclass) if earlier_hook else super(cls, subclass).__init_subclass__)(**options)

    if methods:
        give_both_names(cls)
        cls.__init_subclass__ = classmethod(on_subclass)


def _forwarding_to(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))
