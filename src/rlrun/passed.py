"""Objects that are passed from Python and have no import path, such as a lambda or a notebook's class.

A config is text, so it holds a name for each: `<lambda>`, `<Curriculum object>` or `__main__.MyPPO`. A `Scope` says
what the names stand for during one call, such as `rlrun.train`. The objects are never written to a run's folder, so
another process has to be given them again.
"""

import functools
import itertools
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from rlrun.errors import Refusal

_NAME = re.compile(r"<.+>|__main__[.:].+")
_INSTANCE = re.compile(r"<(.+) object( \d+)?>")
_KEY_OF_CODE = re.compile(r".*\._target_|(callbacks|env\.wrappers)\.\d+")


@dataclass(eq=False)
class Scope:
    """The objects of one call, and what a run records of them."""

    objects: dict[str, Any] = field(default_factory=dict)  # by name
    saved: set[tuple[str, str]] | None = None  # for a call on a saved run: each key that holds a name, with that name
    stand_ins: dict[str, str] = field(default_factory=dict)  # what now takes the place of a saved name
    of_env: set[str] = field(default_factory=set)  # the names that an env's worker process needs
    checksums: dict[str, str] = field(default_factory=dict)  # by name, as the call began
    sources: dict[str, str] = field(default_factory=dict)  # the text of each file or cell that holds their code

    def add(self, thing: Any, key: str, *, is_called: bool = True) -> str:
        """The name by which `key` refers to a class or function that `is_called`, or else to an instance."""
        path = _import_path(thing) if is_called else None
        if path and not is_name(path):
            return path
        stem = _title(thing) if is_called else f"{type(thing).__name__} object"
        numbered = (f"<{stem} {number}>" for number in itertools.count(2))
        saved = self.saved or set()
        taken = {name for _, name in saved if (key, name) not in saved}
        candidates = itertools.chain([path] if path else [], [f"<{stem}>"], numbered)
        name = next(each for each in candidates if each not in taken and self.objects.get(each, thing) is thing)
        self.objects[name] = thing
        return name


_current = ContextVar("passed", default=Scope())  # noqa: B039 (the default serves a command, or a worker process)


def current() -> Scope:
    """The scope of the call that is running."""
    return _current.get()


@contextmanager
def within(scope: Scope) -> Iterator[Scope]:
    """Make `scope` the current one inside the block."""
    token = _current.set(scope)
    try:
        yield scope
    finally:
        _current.reset(token)


def is_name(text: object) -> bool:
    """Whether a config's value names a passed object, or one of a script or a notebook."""
    return isinstance(text, str) and _NAME.fullmatch(text) is not None


def is_instance(name: str) -> bool:
    """Whether a name stands for an object that is used as it is, and not for something that is called."""
    return _INSTANCE.fullmatch(name) is not None


def names_in(node: Any, key: str = "") -> dict[str, str]:
    """The names of passed objects in a config, by dotted key."""
    if not isinstance(node, Mapping | list):
        return {key: node} if is_name(node) and _KEY_OF_CODE.fullmatch(key) else {}
    children = node.items() if isinstance(node, Mapping) else enumerate(node)
    found = (names_in(child, f"{key}.{part}" if key else str(part)) for part, child in children)
    return {place: name for names in found for place, name in names.items()}


def look_up(name: str, key: str) -> Any:
    """The object of this name in the current scope, or else in the running script. `key` is for the refusal."""
    if name in (objects := current().objects):
        return objects[name]
    if (found := in_script(name)) is None:
        raise _not_here(name, key)
    return found


def in_script(name: str) -> Any:
    """What a name such as `__main__.MyPPO` means in the running script or notebook now, or None."""
    module, _, qualified = name.replace(":", ".").partition(".")
    return _attribute(sys.modules[module], qualified) if module == "__main__" else None


def _attribute(owner: Any, qualified: str) -> Any:
    return functools.reduce(lambda found, part: getattr(found, part, None), qualified.split("."), owner)


def _import_path(thing: Any) -> str | None:
    """`module.Name`, if that leads to this very object. It no longer does once a notebook has redefined the name."""
    module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str) and (module == "__main__" or can_be_imported(module))):
        return None
    return f"{module}.{name}" if _attribute(sys.modules.get(module), name) is thing else None


def can_be_imported(module: str) -> bool:
    """Whether another process would find a loaded module. It would not find a file that was loaded by its path."""
    top = module.partition(".")[0]
    origin = getattr(getattr(sys.modules.get(top), "__spec__", None), "origin", "")
    specs = (finder.find_spec(top, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return (spec := next(filter(None, specs), None)) is not None and spec.origin == origin


def _title(thing: Any) -> str:
    if isinstance(thing, functools.partial):
        return f"partial {_title(thing.func)}"
    return str(getattr(thing, "__name__", type(thing).__name__)).strip("<>")


def _not_here(name: str, key: str) -> Refusal:
    """The refusal for a name whose object this process lacks. It says how to pass the object again."""
    title = re.sub(r"^__main__.|^<(partial )?|( object)?( \d+)?>$", "", name)
    in_module = f"my_module.{'make' if title == 'lambda' else title}"
    key = re.sub(r"^(callbacks|env\.wrappers)\.\d+(\._target_)?$", r"\1", key)
    if key in ("callbacks", "env.wrappers"):
        value, override = "[...]", f"{key}=[{in_module}]"
    else:
        key = key.removesuffix("._target_")
        value, override = title if title.isidentifier() and title != "lambda" else "...", f"{key}._target_={in_module}"
        value = "..." if is_instance(name) else value
    argument = f"{key}={value}" if key in ("env", "callbacks") else f'overrides={{"{key}": {value}}}'
    calls = [f"rlrun.{call}(RUN, {argument})" for call in (["resume"] if key == "callbacks" else ["resume", "load"])]
    origin = "was passed from Python" if name.startswith("<") else "belongs to a script or a notebook"
    return Refusal(
        f"{key}={name} {origin}, and this process does not have it.\n"
        f"Pass it again, as in {' or '.join(calls)}.\n"
        f"Or move it into a module, and add {override} to the command."
    )
