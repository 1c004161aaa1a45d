"""Gives the composer what lies above its layer: the user's MLflow stores, and the run that `init_from` names."""

from collections.abc import Sequence
from pathlib import Path

from rlrun import passed
from rlrun.config.compose import Composer
from rlrun.config.trees import Tree, replaced
from rlrun.data.locating import open_data
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.run.passed_objects import remembered
from rlrun.storage.folder import RunFolder
from rlrun.system.own_code import import_from_working_folder, import_named_modules, missing_modules
from rlrun.tracking import find_run, uri_for_repeat


def composer_for_new_runs(config_dirs: Sequence[Path] = (), config_name: str = "config") -> Composer:
    """The composer of a command, or of a call, that starts runs."""
    return Composer(config_dirs, config_name, vet_saved_uri=uri_for_repeat, read_source=read_source)


def read_source(keys: Tree, groups: Sequence[str]) -> Tree:
    """The config of the run that `init_from` names, or else the env of `data`. Its code must be importable here."""
    key = "init_from" if keys["init_from"] else "data"
    reference, uri = str(keys[key]), keys["tracking.uri"] and str(keys["tracking.uri"])
    # A command that is repeated goes on with what it took the first time, even if the source has gone since.
    folder = RunFolder(typed_path(str(keys["run_dir"])))
    if keys["resume"] == "auto" and keys["run_dir"] and folder.holds_run():
        config = folder.read_config()
    elif key == "data":
        data = open_data(reference, Path.cwd(), uri)
        folder, config = RunFolder(data.path), {"env": data.env_config()}
    else:
        folder = find_run(reference, Path.cwd(), uri)
        config = folder.read_config()
    for group in groups:
        if not isinstance(config.get(group), dict):
            raise Refusal(f"{key}={reference}: {folder.config_file} has no section `{group}`.")
        config = _with_own_names(config, group, folder, key)
        section = {group: config[group]}
        import_from_working_folder(Path.cwd(), section)
        if missing := missing_modules(section):
            raise Refusal(
                f"{key}={reference} has its {group} from the module {missing[0]}, which is not found here. "
                f"Type the command in the folder that holds it, or give this run its own {group}=..."
            )
        import_named_modules(section, None)  # It warns, since the run may be a stranger's.
    return config


def _with_own_names(config: Tree, group: str, source: RunFolder, named_by: str) -> Tree:
    """Add the passed objects of a source's group to the current scope, in which their names may be taken."""
    objects = remembered(source.path, [config])
    for key, name in passed.names_in(config[group], group).items():
        if name in objects:
            config = replaced(
                config, key, passed.current().add(objects[name], key, is_called=not passed.is_instance(name))
            )
        elif passed.in_script(name) is None:
            raise Refusal(
                f"{named_by}={source.path} has {key}={name}, which was passed from Python in another process. "
                f"Give this run its own {group}=..."
            )
    return config
