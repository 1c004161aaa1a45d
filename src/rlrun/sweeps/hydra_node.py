"""What a sweep takes from Hydra's own settings: its folder, its swept keys and its launcher."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.errors import Refusal, suggest
from rlrun.extras import missing_extra
from rlrun.run.config.library import Library
from rlrun.run.config.trees import Tree, flatten, lookup

_HYDRAS_SWEEP_DIR = "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}"
# By each launcher's class: its name here, and the option of hydra/launcher that chooses it.
_LAUNCHERS = {
    "BasicLauncher": ("basic", "basic"),
    "JoblibLauncher": ("joblib", "joblib"),
    "LocalLauncher": ("local", "submitit_local"),
    "SlurmLauncher": ("slurm", "submitit_slurm"),
}


@dataclass(frozen=True)
class LauncherChoice:
    name: str  # basic, joblib, or submitit's name for a cluster: local or slurm
    settings: Tree


def require_plugins(library: Library, overrides: Sequence[str]) -> None:
    """Say how to install a launcher, where composing would only say that it is no option."""
    for _, option in _LAUNCHERS.values():
        if f"hydra/launcher={option}" in overrides and option not in library.options("hydra/launcher"):
            raise missing_extra("cluster", f"hydra/launcher={option}")
    for text in overrides:
        if text.startswith("hydra/sweeper=") and text != "hydra/sweeper=basic":
            raise Refusal(f"{text}: rlrun uses no sweeper plug-ins. For a search, see `rlrun tune --help`.")
        if text.startswith("hydra.sweep.subdir="):
            raise Refusal(f"{text}: a job's folder is always named by its number and settings. Leave the key out.")


def launcher_of(hydra: Tree) -> LauncherChoice:
    settings = dict(hydra["launcher"])
    target = str(settings.pop("_target_", None))
    if (kind := target.rpartition(".")[2]) not in _LAUNCHERS:
        options = ", ".join(option for _, option in _LAUNCHERS.values())
        raise Refusal(f"The launcher {target} is not supported. Choose hydra/launcher from: {options}.")
    name, option = _LAUNCHERS[kind]
    known = Library().layer(f"hydra/launcher/{option}").values.keys() - {"_target_"} if settings else set()
    for key in settings.keys() - known:
        advice = suggest(key, known) if known else "Choose a launcher too, such as hydra/launcher=submitit_slurm."
        raise Refusal(f"hydra.launcher.{key} is not a key of hydra/launcher={option}. {advice}")
    # Left at these defaults, they follow the sweep's folder, which may move.
    settings = {k: v for k, v in settings.items() if v not in ("${hydra.sweep.dir}/.submitit/%j", "${hydra.job.name}")}
    return LauncherChoice(name, {key: _resolved(hydra, f"launcher.{key}") for key in settings})


def launcher_option(choice: LauncherChoice) -> str:
    return dict(_LAUNCHERS.values())[choice.name]


def sweep_dir_of(hydra: Tree) -> str | None:
    return None if lookup(hydra, "sweep.dir") == _HYDRAS_SWEEP_DIR else str(_resolved(hydra, "sweep.dir"))


def sweeper_params(hydra: Tree) -> list[str]:
    """The overrides that a config file lists under hydra.sweeper.params."""
    return [f"{key}={values}" for key, values in flatten(lookup(hydra, "sweeper.params") or {}).items()]


def _resolved(hydra: Tree, key: str) -> Any:
    setup_globals()
    try:
        value = OmegaConf.select(OmegaConf.create({"hydra": hydra}), f"hydra.{key}")
        return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
    except OmegaConfBaseException as error:
        raise Refusal(f"hydra.{key}={lookup(hydra, key)} cannot be resolved: {str(error).splitlines()[0]}") from None
