"""rlrun from Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.config.compose import Composer, compose_single_run
from rlrun.errors import Refusal
from rlrun.run.launch import Result, launch
from rlrun.run.loading import load_policy
from rlrun.run.plan import plan_resume
from rlrun.run.single import train_composition
from rlrun.tracking import find_run, uri_for_repeat

if TYPE_CHECKING:
    from rlrun.run.saved_policy import SavedPolicy

PathLike = str | os.PathLike[str]


def train(overrides: Sequence[str] = (), *, config_dir: PathLike | None = None, quiet: bool = False) -> Result:
    """Train as the command would: `train(["algo=ppo", "env=cartpole", "steps=50k"])`.

    Bad input raises `Refusal`. A run that fails raises its error, once its folder says so.
    """
    composer = Composer([] if config_dir is None else [Path(config_dir)], vet_saved_uri=uri_for_repeat)
    return _raising(train_composition(compose_single_run(composer, _listed(overrides)), quiet=quiet))


def resume(run: PathLike, overrides: Sequence[str] = (), *, quiet: bool = False) -> Result:
    """Continue a run, given its folder or its MLflow run id."""
    folder = find_run(os.fspath(run), Path.cwd())
    return _raising(launch(plan_resume(folder, _listed(overrides), Path.cwd()), quiet=quiet))


def load(run: PathLike, checkpoint: str = "last") -> "SavedPolicy":
    """A run's `last` or `best` policy, given its folder or its MLflow run id."""
    return load_policy(os.fspath(run), checkpoint)


def _listed(overrides: Sequence[str]) -> Sequence[str]:
    if isinstance(overrides, str):
        raise Refusal(f"Overrides are a list, such as {overrides.split()}, not one string.")
    return overrides


def _raising(result: Result) -> Result:
    if result.error is not None:
        raise result.error
    if result.summary["status"] == "interrupted":
        raise KeyboardInterrupt if result.exit_status == 130 else SystemExit(result.exit_status)
    return result
