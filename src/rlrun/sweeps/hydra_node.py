"""What a sweep reads from the `hydra` node: its folder, its swept keys and its launcher."""

from collections.abc import Sequence
from dataclasses import dataclass

from rlrun.config.library import Library
from rlrun.config.trees import Tree, flatten, lookup, written
from rlrun.errors import Refusal, suggest

# By each launcher's class: its name here, and the option of hydra/launcher that chooses it.
_LAUNCHERS = {
    "BasicLauncher": ("basic", "basic"),
    "JoblibLauncher": ("joblib", "joblib"),
    "LocalLauncher": ("local", "submitit_local"),
    "SlurmLauncher": ("slurm", "submitit_slurm"),
}


@dataclass(frozen=True)
class LauncherChoice:
    """A Hydra launcher by name, with the keys of `hydra.launcher`."""

    name: str  # basic, joblib, or submitit's name for a cluster: local or slurm
    settings: Tree


def require_plugins(library: Library, overrides: Sequence[str]) -> None:
    """Say how to install a launcher that is typed but missing."""
    for group, _, option in (text.partition("=") for text in overrides):
        if group == "hydra/launcher" and option in dict(_LAUNCHERS.values()).values():
            library.require(group, option)


def launcher_of(hydra: Tree) -> LauncherChoice:
    """The launcher that a `hydra` node chooses, with its defaults filled in. Keys that it cannot use are refused."""
    settings = dict(hydra["launcher"])
    target = str(settings.pop("_target_", None))
    if (kind := target.rpartition(".")[2]) not in _LAUNCHERS:
        options = ", ".join(option for _, option in _LAUNCHERS.values())
        raise Refusal(f"The launcher {target} is not supported. Choose hydra/launcher from: {options}.")
    name, option = _LAUNCHERS[kind]
    library = Library()
    library.require("hydra/launcher", option)
    defaults = library.layer(f"hydra/launcher/{option}").values
    known = defaults.keys() - {"_target_"}
    for key in settings.keys() - known:
        advice = suggest(key, known) if known else "Choose a launcher too, such as hydra/launcher=submitit_slurm."
        raise Refusal(f"hydra.launcher.{key} is not a key of hydra/launcher={option}. {advice}")
    for key in settings.keys() - {"n_jobs"} if name == "joblib" else ():
        if settings[key] != defaults[key]:
            raise Refusal(
                f"hydra.launcher.{key}={written(settings[key])} has no effect: the jobs are rlrun's own processes, "
                "so of joblib's keys only n_jobs applies. Leave it out."
            )
    if "name" in known and (job_name := lookup(hydra, "job.name")):
        settings.setdefault("name", job_name)
    # A file that names a launcher's class may leave its other keys out.
    fixed = {key: value for key, value in defaults.items() if key in known and "${" not in str(value)}
    return LauncherChoice(name, fixed | settings)


def launcher_option(choice: LauncherChoice) -> str:
    """The option of hydra/launcher that selects this launcher."""
    return dict(_LAUNCHERS.values())[choice.name]


def sweep_dir_of(hydra: Tree) -> str | None:
    """hydra.sweep.dir, if the user has set it."""
    return lookup(hydra, "sweep.dir")


def sweeper_params(hydra: Tree) -> list[str]:
    """The overrides that a config file lists under hydra.sweeper.params."""
    params = lookup(hydra, "sweeper.params")
    return [f"{key}={written(values)}" for key, values in flatten(params if isinstance(params, dict) else {}).items()]
