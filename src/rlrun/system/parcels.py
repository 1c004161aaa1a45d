"""Sends a function to a process that this one starts, together with the objects that were passed from Python.

A parcel only ever travels to a child process or to the jobs or ranks of the same command.
No later command reads one.
"""

import copy
import importlib
import linecache
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from rlrun import passed
from rlrun.errors import Refusal

_JOBS = "a sweep's jobs, which run in other processes"


class Parcel:
    """A function that, in another process, finds the current scope's objects and the envs that are registered here."""

    def __init__(self, function: Callable[..., Any], scope: passed.Scope | None = None) -> None:
        self._function, self._scope = function, scope or passed.current()

    def __call__(self, *arguments: Any) -> Any:
        with passed.within(self._scope):
            return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        with _by_value_where_needed(self._scope):
            # In one piece, so that the objects go on sharing what they share.
            return _opened, (cloudpickle.dumps((self._function, self._scope)), _registered_envs())


def with_objects(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` for a job's process, with all of the passed objects."""
    return Parcel(function) if passed.current().checksums else function


def with_env_objects(builder: Callable[[], Any]) -> Callable[[], Any]:
    """`builder` for an env's worker process, with those of the passed objects that the env needs."""
    scope = passed.current()
    objects = {name: scope.objects[name] for name in scope.of_env}
    return Parcel(builder, passed.Scope(objects, sources=scope.sources)) if objects else builder


def require_sendable(scope: passed.Scope, receivers: str = _JOBS, way_out: str = "call rlrun.train in a loop") -> None:
    """Refuse, by its name, an object that cannot be pickled."""
    import cloudpickle

    for name, thing in scope.objects.items():
        try:
            with _by_value_where_needed(scope):
                cloudpickle.dumps(thing)
        except Exception as error:
            raise Refusal(
                f"{name} cannot be sent to {receivers}: {error}.\n"
                f"Open files, locks and connections once it runs, and not before. Or {way_out}."
            ) from None


@contextmanager
def _by_value_where_needed(scope: passed.Scope) -> Iterator[None]:
    """Have the code of a module that the other process could not import sent whole, as that of `__main__` is."""
    import cloudpickle

    names = {getattr(getattr(thing, "func", thing), "__module__", None) for thing in scope.objects.values()}
    with ExitStack() as stack:
        for name in (names & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value():
            if not passed.can_be_imported(name):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def _registered_envs() -> dict[str, tuple[str, bytes]]:
    """By id, the package of each env in Gymnasium's registry and its pickled spec. A script may have added some."""
    import cloudpickle

    specs = {}
    for env_id, spec in getattr(sys.modules.get("gymnasium"), "registry", {}).items():
        spec = copy.copy(spec)
        for field in ("entry_point", "vector_entry_point"):
            if passed.is_name(creator := getattr(spec, field)):
                setattr(spec, field, passed.in_script(creator))
        creator = spec.entry_point or spec.vector_entry_point
        module = creator if isinstance(creator, str) else str(getattr(creator, "__module__", None))
        package = module.replace(":", ".").partition(".")[0]
        with suppress(Exception):  # Only a run that uses it will miss it.
            specs[env_id] = package if package in sys.modules else "gymnasium", cloudpickle.dumps(spec)
    return specs


def _opened(pickled: bytes, envs: dict[str, tuple[str, bytes]]) -> Callable[..., Any]:
    function, scope = pickle.loads(pickled)
    if envs:
        import gymnasium
    for env_id, (package, spec) in envs.items():
        with suppress(Exception):
            importlib.import_module(package)  # First, since it would warn if it found its own ids taken.
        with suppress(Exception):
            gymnasium.registry[env_id] = pickle.loads(spec)
    for file, text in scope.sources.items():  # so that a traceback shows the lines of a notebook's cell
        linecache.cache.setdefault(file, (len(text), None, text.splitlines(keepends=True), file))
    vars(passed.current()).update(vars(scope))  # This process has no other work, so they stay.
    return function
