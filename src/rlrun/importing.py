"""Imports and instantiates the user's classes and functions, which a config names by their import path."""

import copy
import functools
import importlib
import os
import sys
from types import ModuleType
from typing import Any

from rlrun import passed
from rlrun.errors import FAULTS, Refusal, explain, suggest
from rlrun.tuples import with_tuples, with_tuples_by_position

# Hydra's values of `_convert_`. Containers are always plain lists and dicts here, which serves for each.
_CONVERSIONS = ("none", "partial", "object", "all")


def import_module(name: str, source: str) -> ModuleType:
    """Import a module. `source` is the `key=value` that named it, for the refusal."""
    argv = sys.argv
    # As under `python -m`, so that the usage text of a module that parses its arguments does not pass for rlrun's.
    sys.argv = [os.path.join(os.path.dirname(argv[0]), name), *argv[1:]] if argv else argv  # noqa: PTH118, PTH120
    try:
        return importlib.import_module(name)
    except FAULTS as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise Refusal(
                f"{source}: there is no module {name}. Install it, or type the command in the folder that holds it."
            ) from error
        raise Refusal(f"{source}: importing {name} failed: {explain(error)}") from error
    finally:
        sys.argv = argv


def import_object(path: str, key: str) -> Any:
    """Import `package.module.Name` or `package.module:Name`. `key` is the config key that holds it, for the refusal."""
    if passed.is_name(path):
        return passed.look_up(path, key)
    source = f"{key}={path}"
    module, *names = path.replace(":", ".").split(".")
    if not module or not names or not all(names):
        raise Refusal(f"{source} is not an import path. Write it as my_module.MyClass.")
    found: Any = import_module(module, source)
    for position, name in enumerate(names, start=1):
        if hasattr(found, name):
            found = getattr(found, name)
        elif hasattr(found, "__path__") and position < len(names):
            found = import_module(f"{found.__name__}.{name}", source)
        else:
            owner = ".".join([module, *names[: position - 1]])
            public = [option for option in dir(found) if not option.startswith("_")]
            raise Refusal(f"{source}: {owner} has no {name}. {suggest(name, public) if public else ''}")
    return found


def instantiate(entry: str | dict[str, Any], key: str, *args: Any) -> Any:
    """Call what an import path or a `{_target_: path, **kwargs}` names, with `args` ahead of its own arguments.

    `_args_`, `_partial_`, `_recursive_` and nested targets work as in Hydra's `instantiate`. The callee gets copies.
    """
    written: dict[str, Any] = dict(entry) if isinstance(entry, dict) else {"_target_": entry}
    path = written.pop("_target_", None)
    if not isinstance(path, str):
        raise Refusal(
            f"{key}: {entry} names no class. Write my_module.MyClass, or {{_target_: my_module.MyClass, argument: 1}}."
        )
    target = import_object(path, key)
    if passed.is_instance(path):
        if written:
            raise Refusal(f"{key}: {path} was built by its caller, and takes no arguments. Drop {', '.join(written)}.")
        return target
    # Hydra needs a wrapper to be partial, since it has no env to give. Here the env is among `args`.
    partial = _pop_flag(written, "_partial_", False, key) and not args
    positional = written.pop("_args_", [])
    if not isinstance(positional, list):
        raise Refusal(f"{key}: _args_={positional} must be a list, such as [{positional}].")
    recursive = written.get("_recursive_", True)
    kwargs = build_arguments(written, key, target)
    args = with_tuples_by_position(target, [*args, *_build(positional, f"{key}._args_", recursive)])
    try:
        return functools.partial(target, *args, **kwargs) if partial else target(*args, **kwargs)
    except Refusal:
        raise
    except FAULTS as error:
        own = written | ({"_args_": positional} if positional else {})
        given = f"the arguments {own}" if own else "no arguments of its own"
        raise Refusal(f"{key}: {path}, given {given}, failed: {explain(error)}") from error


def build_arguments(written: dict[str, Any], key: str, callee: Any) -> dict[str, Any]:
    """New keyword arguments for `callee`: nested targets are built, and lists are tuples where it declares them."""
    written = dict(written)
    recursive = _pop_flag(written, "_recursive_", True, key)
    if (convert := written.pop("_convert_", "all")) not in _CONVERSIONS:
        raise Refusal(f"{key}: _convert_={convert} must be one of {', '.join(_CONVERSIONS)}.")
    built = {name: _build(value, f"{key}.{name}", recursive) for name, value in written.items()}
    return {name: with_tuples(callee, name, value) for name, value in built.items()}


def _build(value: Any, key: str, recursive: bool) -> Any:
    if not recursive or not isinstance(value, dict | list):
        return copy.deepcopy(value)
    if isinstance(value, list):
        return [_build(item, f"{key}.{index}", recursive) for index, item in enumerate(value)]
    if "_target_" in value or "_partial_" in value:
        return instantiate(value, key)
    return {name: _build(item, f"{key}.{name}", recursive) for name, item in value.items()}


def _pop_flag(written: dict[str, Any], name: str, default: bool, key: str) -> bool:
    if not isinstance(flag := written.pop(name, default), bool):
        raise Refusal(f"{key}: {name}={flag} must be true or false.")
    return flag
