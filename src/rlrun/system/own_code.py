"""The user's own code that a config names: where it is imported from, and which version of it a run used."""

import ast
import hashlib
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from rlrun import passed
from rlrun.system.logs import warn_once

# Their versions are recorded instead of their files.
_VERSIONED_PACKAGES = {"rlrun", "torch", "numpy", "gymnasium", "ale_py"}
_FILES_OF_STORED_FOLDERS = ("summary.json", "sweep.json", "metrics.jsonl")
_STANDARD_LIBRARY = str(Path(os.__file__).parent)
_ENTRY_POINT = re.compile(r"(\w+(?:\.\w+)*):\w+")  # as `gymnasium.register` takes it

_loaded: dict[str, tuple[ModuleSpec, str]] = {}  # each imported module's spec, and its checksum at the time
_entered: set[Path] = set()


def import_paths(config: Mapping[str, Any]) -> list[str]:
    """The dotted paths of all the code that a config names, except rlrun's."""
    env = config.get("env")
    env = env if isinstance(env, Mapping) else {}
    listed = [entry for each in (env.get("wrappers"), config.get("callbacks")) if type(each) is list for entry in each]
    # The id of a PettingZoo env is an import path. A Gymnasium id may have a module in front.
    paths = [env.get("id") if "agent_id" in env else str(env.get("id")).rpartition(":")[0], *listed, *_targets(config)]
    dotted = (path.replace(":", ".") for path in paths if isinstance(path, str))
    return [path for path in dict.fromkeys(dotted) if (top := _top(path)).isidentifier() and top != "rlrun"]


def _targets(node: Any) -> Iterator[Any]:
    if isinstance(node, Mapping):
        yield node.get("_target_")
        node = list(node.values())
    for child in node if isinstance(node, list | tuple) else ():
        yield from _targets(child)


def _top(path: str) -> str:
    return path.partition(".")[0]


def work_in(folder: Path) -> None:
    """Change the working folder to a run's or a sweep's, and note that its modules are not to be trusted."""
    sys.path[:] = map(os.path.abspath, sys.path)  # An empty entry would follow the working folder.
    if folder.resolve() != Path.cwd():
        os.chdir(folder)
        _entered.add(Path.cwd())


def may_be_a_strangers(folder: Path) -> bool:
    """Whether a folder may have come from someone else: a run's or a sweep's folder, or one entered by `work_in`."""
    return folder.resolve() in _entered or any((folder / name).exists() for name in _FILES_OF_STORED_FOLDERS)


def import_from_working_folder(cwd: Path, config: Mapping[str, Any] | None = None) -> None:
    """Make the folder where the command was typed importable, unless `config` names no module.

    A folder that may be a stranger's must hold one of the modules named.
    """
    named = [] if config is None else import_paths(config)
    if may_be_a_strangers(cwd):
        is_wanted = any(PathFinder.find_spec(_top(path), [str(cwd)]) for path in named)
    else:
        is_wanted = config is None or bool(named)
    if is_wanted and str(cwd) not in sys.path:
        sys.path.insert(0, str(cwd))
    importlib.invalidate_caches()


def import_named_modules(config: Mapping[str, Any], folder: Path | None) -> bool:
    """Warn of the code that a stored config names, and make `folder` importable if some of it is found only there.

    Returns whether `folder` was added to `sys.path`.
    """
    is_needed = False
    for path in import_paths(config):
        top = _top(path)
        if passed.is_name(path):  # It is refused if the script lacks it, and is the user's choice if it was passed.
            if path not in passed.current().objects and passed.in_script(path) is not None:
                warn_once(f"The saved config names code to run: {path}, from this script or notebook.")
            continue
        if _find(top) is None and folder and PathFinder.find_spec(top, [str(folder)]):
            is_needed = True
            sys.path.append(str(folder))
            importlib.invalidate_caches()
        if spec := _find(top):
            place = next(iter(spec.submodule_search_locations or ()), spec.origin)
            warn_once(f"The saved config names code to run: importing {path} from {place}.")
    return is_needed


def missing_modules(config: Mapping[str, Any]) -> list[str]:
    """The top-level modules that a config names and that cannot be found. None of them is run."""
    return [top for top in map(_top, import_paths(config)) if top not in sys.modules and _find(top) is None]


def _find(name: str, folder: Path | None = None) -> ModuleSpec | None:
    """Where a module is, found without running it or its packages: in `folder`, or wherever Python would look."""
    parent, _, leaf = name.rpartition(".")
    if parent:
        package = _find(parent, folder)
        places = package and package.submodule_search_locations
        return PathFinder.find_spec(leaf, list(places)) if places else None
    if folder:
        return PathFinder.find_spec(name, [str(folder)])
    try:
        return importlib.util.find_spec(name)
    except ValueError:  # A script or a notebook, which is `__main__` and has no spec.
        file = getattr(sys.modules.get(name), "__file__", None)
        return ModuleSpec(name, None, origin=file) if file else None


def code_digests(paths: Sequence[str], folder: Path | None = None) -> dict[str, str]:
    """A checksum for each of these modules and for each module of the user's that they import, by its name.

    Imports are read from the source, so the answer is the same whatever else this process has imported. An installed
    package gets one checksum, and only if it is named. With `folder`, modules are looked for there alone.
    """
    digests: dict[str, str] = {}
    if folder is None:
        remember_loaded_code()
    named, pending, seen = set(map(_top, paths)), list(paths), set()
    while pending:
        if (name := pending.pop()) in seen or _top(name) in _VERSIONED_PACKAGES or not name:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        if (spec := _find(name, folder)) is None or not os.path.isfile(spec.origin or ""):  # noqa: PTH113
            continue
        file = Path(str(spec.origin))
        if not is_installed(str(file)):
            digests[name] = _digest([file]) if folder else _digest_as_loaded(name, file)
            pending += _imports(file, name if spec.submodule_search_locations else name.rpartition(".")[0])
        elif name in named and name not in sys.stdlib_module_names:
            digests[name] = _digest(sorted(file.parent.rglob("*.py")) if spec.submodule_search_locations else [file])
    return dict(sorted(digests.items()))


def remember_loaded_code() -> None:
    """Note the checksum of each module of the user's that has been imported since the last call."""
    for name, module in list(sys.modules.items()):
        # Plain attribute access would wake a lazy module. A reload gives a module a new spec.
        spec = object.__getattribute__(module, "__dict__").get("__spec__") if type(module) is ModuleType else None
        if isinstance(spec, ModuleSpec) and spec.has_location and _loaded.get(name, (None,))[0] is not spec:
            is_users = _top(name) not in _VERSIONED_PACKAGES and not is_installed(str(spec.origin))
            with suppress(OSError):
                _loaded[name] = spec, _digest([Path(str(spec.origin))]) if is_users else ""


def has_loaded_own_code() -> bool:
    """Whether this process has imported a module of the user's."""
    remember_loaded_code()
    return any(digest for spec, digest in _loaded.values() if _top(spec.name) != "rlrun")


def _digest_as_loaded(name: str, file: Path) -> str:
    """If the file was edited after its import, it matches neither version: a worker process would load the new one."""
    on_disk = _digest([file])
    spec, loaded = _loaded.get(name, (None, ""))
    if loaded in ("", on_disk) or getattr(sys.modules.get(name), "__spec__", None) is not spec:
        return on_disk
    warn_once(f"{file} was edited after it was imported, so the edit does not act. Start Python or the sweep again.")
    return f"{loaded}+{on_disk}"


def is_installed(file: str) -> bool:
    """Whether a module's file belongs to Python or to an installed package."""
    return "site-packages" in file or "dist-packages" in file or file.startswith(_STANDARD_LIBRARY)


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _imports(file: Path, package: str) -> list[str]:
    """Every name that a file imports, in functions too. Some are attributes of modules, and are then not found."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError, ImportError):  # A compiled extension has no source to read.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Constant) and (entry_point := _ENTRY_POINT.fullmatch(str(node.value))):
                names.append(entry_point[1])
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                names += [str(argument.value) for argument in node.args[:1] if isinstance(argument, ast.Constant)]
    return names
