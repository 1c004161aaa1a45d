"""Connects runs with the objects that are passed from Python: those that this process still has, or new ones."""

import logging
import sys
import weakref
from collections import deque
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from rlrun import passed
from rlrun.config.overrides import parse_override
from rlrun.config.trees import Tree, is_under, lookup, nest, replaced
from rlrun.errors import Refusal
from rlrun.importing import import_object
from rlrun.storage.folder import RunFolder
from rlrun.system.object_checksums import Fingerprint
from rlrun.system.own_code import code_digests

_CALLS_KEPT = 8

# Each call's scope by the folder of its run or sweep. So a run keeps its own class when a notebook has redefined it.
# A callback may hold a whole trainer, so a scope lasts only while its call is recent or its result is in use.
_scopes: weakref.WeakValueDictionary[Path, passed.Scope] = weakref.WeakValueDictionary()
_recent: deque[passed.Scope] = deque(maxlen=_CALLS_KEPT)
_fingerprints: weakref.WeakKeyDictionary[passed.Scope, list[Fingerprint]] = weakref.WeakKeyDictionary()

log = logging.getLogger(__name__)


def gather(config: Tree) -> None:
    """Put every object that a config names into the current scope, with its checksum. A missing one is refused."""
    scope = passed.current()
    for key, name in passed.names_in(config).items():
        scope.objects[name] = passed.look_up(name, key)
        if is_under(key, ("env",)):
            scope.of_env.add(name)
        _take_fingerprint(name, scope.objects[name])
    for name, stand_in in scope.stand_ins.items():
        _take_fingerprint(name, import_object(stand_in, name))
    if _is_registered_by_script(env_id := lookup(config, "env.id")):
        _take_fingerprint(env_id, env_id)


def require_objects(sweep: Path, configs: Iterable[Tree]) -> None:
    """Refuse to go on with a sweep whose jobs name objects that this process lacks."""
    for config in configs:
        for key, name in passed.names_in(config).items():
            if name not in passed.current().objects and passed.in_script(name) is None:
                raise Refusal(
                    f"{key}={name} was passed to rlrun.sweep, and this process does not have it.\n"
                    f'Repeat that call with "run_dir": "{sweep}" and "resume": "auto" in its config.'
                )


def checksums_of(config: Tree, earlier: Container[str] = ()) -> dict[str, str]:
    """The checksums that a run of this config records, by name. `gather` has taken them.

    `earlier` are the names that the run has recorded so far. Earlier releases recorded the whole script instead.
    """
    scope = passed.current()
    names = {*passed.names_in(config).values(), *scope.stand_ins, lookup(config, "env.id")}
    of_script = code_digests(["__main__"]) if "__main__" in earlier else {}
    return of_script | {name: checksum for name, checksum in scope.checksums.items() if name in names}


def _take_fingerprint(name: str, thing: object) -> None:
    if name not in (scope := passed.current()).checksums:
        fingerprint = Fingerprint(thing)
        scope.checksums[name] = fingerprint.checksum
        scope.sources |= fingerprint.sources
        _fingerprints.setdefault(scope, []).append(fingerprint)


def _is_registered_by_script(env_id: str | None) -> bool:
    spec = getattr(sys.modules.get("gymnasium"), "registry", {}).get(env_id)
    creator = spec and (spec.entry_point or spec.vector_entry_point)
    return passed.is_name(creator) or getattr(creator, "__module__", None) == "__main__"


def present_checksums() -> dict[str, str]:
    """The checksum of each object of the current scope as it is now, which its copy in another process should have."""
    return {name: Fingerprint(thing, forgiving=False).checksum for name, thing in passed.current().objects.items()}


def confirm_copies(originals: dict[str, str]) -> None:
    """In a process that was sent the objects, record the checksum of what is going to run, and warn if it differs."""
    for name, checksum in present_checksums().items():
        if checksum != originals[name]:
            passed.current().checksums[name] = checksum
            log.warning(
                "The jobs' copy of %s differs from yours. They import your modules anew, so they see the files as they "
                "are now, and no change that was made to a module from outside.",
                name,
            )


def remember(path: Path) -> None:
    """Keep the current scope's objects for when this process resumes or loads the run or the sweep in `path`."""
    _scopes[path] = scope = passed.current()
    if scope.objects and scope not in _recent:
        _recent.append(scope)


def keep_with(result: object) -> None:
    """Keep the current scope's objects for as long as `result` exists."""
    weakref.finalize(result, id, passed.current())


def accept_changes() -> None:
    """Call it when training has ended: what a run did to its objects is no edit of the user's."""
    for fingerprint in _fingerprints.pop(passed.current(), ()):
        fingerprint.accept_changes()


def remembered(path: Path, configs: Iterable[Tree]) -> dict[str, object]:
    """The objects that this process still has of those that the run or the sweep in `path` names."""
    names, places = set(), [path]
    for config in configs:
        names |= set(passed.names_in(config).values())
        places += [Path(str(config["run_dir"]))] if config.get("run_dir") else []  # It may have been moved.
    found = (_scopes.get(folder) for place in places for folder in (place, *place.parents))
    objects = next((scope.objects for scope in found if scope), {})
    return {name: thing for name, thing in objects.items() if name in names}


def recall(path: Path, configs: Sequence[Tree]) -> None:
    """Give the current scope the saved configs' objects that this process still has, unless they were passed again."""
    scope = passed.current()
    for name, thing in remembered(path, configs).items():
        if name not in scope.objects and passed.in_script(name) not in (None, thing):
            log.warning("%s has been redefined. The run keeps the earlier one, unless you pass it again.", name)
        scope.objects.setdefault(name, thing)


def config_with_objects(folder: RunFolder, overrides: Sequence[str]) -> Tree:
    """A run's saved config, whose objects are now in the current scope as far as this process has them.

    An override of a key that held a passed object is how that is passed again. So it is no change of a setting, and
    the config already has the new name. The checksums tell whether the code is the same.
    """
    recall(folder.path, [saved := folder.read_config()])
    # A resume may change its callbacks anyway.
    names = {key: name for key, name in passed.names_in(saved).items() if not is_under(key, ("callbacks",))}
    for override in map(parse_override, overrides if names else ()):
        given = nest(override.key_or_group, override.value())
        for key, name in names.items():
            if isinstance(stand_in := lookup(given, key), str) and stand_in != name and not override.is_delete():
                saved = replaced(saved, key, stand_in)
                passed.current().stand_ins[name] = stand_in
    return saved


def gather_for_policy(folder: RunFolder, config: Tree) -> None:
    """Ready the objects that a saved policy may need, and warn of each that is not as it was in training.

    A missing env is refused only when one is made, since acting needs none. Another env is the user's choice.
    """
    scope, trained = passed.current(), folder.read_summary().get("code", {})
    earlier = {stand_in: name for name, stand_in in scope.stand_ins.items()}
    checked = {key: lookup(config, key) for key in ("algo._target_", "model._target_")}
    for key, name in passed.names_in(config["env"], "env").items():
        if (thing := scope.objects.get(name, passed.in_script(name))) is not None:
            scope.objects[name] = thing
            scope.of_env.add(name)
            checked |= {key: name} if thing is remembered(folder.path, [config]).get(name) else {}
    for key, name in checked.items():
        checksum = trained.get(earlier.get(name, name)) if passed.is_name(earlier.get(name, name)) else None
        if checksum and checksum != Fingerprint(import_object(name, key)).checksum:
            log.warning("%s=%s, or something that it uses, has changed since %s was trained.", key, name, folder.path)
