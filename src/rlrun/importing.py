"""The user's own classes and functions, named in a config by their import path."""

import importlib
from types import ModuleType
from typing import Any

from rlrun.errors import Refusal, suggest


def import_module(name: str, source: str) -> ModuleType:
    """Import a module. `source` is the `key=value` that named it, for the refusal."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise Refusal(
                f"{source}: there is no module {name}. Install it, or type the command in the folder that holds it."
            ) from error
        raise Refusal(f"{source}: importing {name} raised {type(error).__name__}: {error}") from error


def import_object(path: str, key: str) -> Any:
    """What `package.module.Name` or `package.module:Name` names. `key` is the config key that holds it."""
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
    """Call what a path or a `{_target_: path, **kwargs}` names, with `args` ahead of its own arguments."""
    kwargs = dict(entry) if isinstance(entry, dict) else {"_target_": entry}
    path = kwargs.pop("_target_", None)
    if not isinstance(path, str):
        raise Refusal(
            f"{key}: {entry} names no class. Write my_module.MyClass, or {{_target_: my_module.MyClass, argument: 1}}."
        )
    target = import_object(path, key)
    try:
        return target(*args, **kwargs)
    except Refusal:
        raise
    except Exception as error:
        given = f"the arguments {kwargs}" if kwargs else "no arguments of its own"
        raise Refusal(f"{key}: {path}, given {given}, raised {type(error).__name__}: {error}") from error
