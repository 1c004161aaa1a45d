"""Resumes a sweep, optionally with another launcher or MLflow store."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rlrun.config.compose import Composer
from rlrun.config.overrides import key_of
from rlrun.config.trees import is_under
from rlrun.errors import Refusal
from rlrun.extras import require_extra
from rlrun.sweeps.grid import SHARED_KEYS
from rlrun.sweeps.hydra_node import LauncherChoice, launcher_of, launcher_option, require_plugins
from rlrun.sweeps.multirun import resume_multirun
from rlrun.sweeps.saved_code import with_own_code
from rlrun.sweeps.sweep import Sweep

_CHANGEABLE = ("jobs", "tracking.uri", "hydra/launcher", "hydra.launcher")


def resume_sweep(path: Path, overrides: Sequence[str], cwd: Path) -> int:
    """Run what is left of the multirun or search in a folder. Returns the exit status."""
    own = [text for text in overrides if is_under(key_of(text), SHARED_KEYS)]
    rest = [text for text in overrides if text not in own]
    sweep, work = Sweep.load(path, cwd, _typed_uri(own))
    sweep = with_own_code(_changed(sweep, own) if own else sweep, work)
    if sweep.kind == "search":
        require_extra("tune", "A search")
        from rlrun.sweeps.search import resume_search

        return resume_search(sweep, work, rest)
    return resume_multirun(sweep, work, rest)


def _typed_uri(overrides: list[str]) -> str | None:
    typed = [text for text in overrides if key_of(text) == "tracking.uri"]
    return Composer().compose(typed).settings.tracking.uri if typed else None


def _changed(sweep: Sweep, overrides: list[str]) -> Sweep:
    keys = [key_of(text) for text in overrides]
    for key in keys:
        if not is_under(key, _CHANGEABLE):
            raise Refusal(f"{key} is fixed once a sweep has begun. Start a new sweep for another.")
    if keeps_launcher := "hydra/launcher" not in keys:
        overrides = [f"hydra/launcher={launcher_option(sweep.launcher)}", *overrides]
    composer = Composer()
    require_plugins(composer.library, overrides)
    typed = composer.compose(overrides)
    launcher = launcher_of(typed.hydra)
    if keeps_launcher:
        changed = {key.split(".")[2] for key in keys if key.startswith("hydra.launcher.")}
        changes = {key: value for key, value in launcher.settings.items() if key in changed}
        launcher = LauncherChoice(launcher.name, sweep.launcher.settings | changes)
    return replace(sweep, launcher=launcher, parallel=typed.settings.jobs if "jobs" in keys else sweep.parallel)
