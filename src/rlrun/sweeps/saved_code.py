"""Finds the user's modules that a saved sweep names. The folder may be anyone's, so no code runs unannounced."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rlrun.config.trees import Tree
from rlrun.errors import Refusal
from rlrun.reports.text import printable
from rlrun.storage.imports import import_from
from rlrun.sweeps.job import Job
from rlrun.sweeps.sweep import Sweep
from rlrun.system.logs import warn_once
from rlrun.system.own_code import import_from_working_folder, import_named_modules
from rlrun.tracking.sweep import runs_of_sweep

# These launcher keys hold shell commands, or can have Slurm run or overwrite any file.
_POWERFUL_KEYS = ("setup", "additional_parameters", "submitit_folder")
# These variables choose what code a process loads, or where the user's MLflow credentials are sent.
_POWERFUL_VARIABLE = re.compile(
    r"(PYTHON(?!HASHSEED|UNBUFFERED)|LD_|DYLD_|MLFLOW_|DATABRICKS_).*|.*_PROXY|XDG_STATE_HOME|RLRUN_CACHE",
    re.IGNORECASE,
)


def with_own_code(sweep: Sweep, work: Tree) -> Sweep:
    """Make the modules that a loaded sweep names importable. Its jobs work in the folder that they come from."""
    for saved in work.get("jobs", []):
        find_own_code(Job(sweep, **saved))
    find_code_of_runs(sweep)
    for key in _POWERFUL_KEYS:
        if value := sweep.launcher.settings.get(key):
            warn_once(printable(f"The jobs are sent with hydra.launcher.{key}={value}"))
    return replace(sweep, cwd=sweep.project) if str(sweep.project) in sys.path else sweep


def find_code_of_runs(sweep: Sweep) -> None:
    """Find the modules of the sweep's existing runs. Each job would do this too, but announce it only in its log."""
    for run in runs_of_sweep(sweep.path) if sweep.path.is_dir() else []:
        with suppress(Refusal):  # Its job reports the damage.
            import_from(Path.cwd(), run)


def find_own_code(job: Job) -> None:
    """Make the modules that a job's config names importable. Call it in the folder where the command was typed."""
    if job.sweep.origin is None:  # The user has just typed the whole of it.
        import_from_working_folder(job.sweep.cwd, job.config)
        return
    _check_variables(job.env_set)
    import_from_working_folder(Path.cwd(), job.config)
    import_named_modules(job.config, job.sweep.project)


def _check_variables(env_set: dict[str, str]) -> None:
    for name, value in env_set.items():
        if _POWERFUL_VARIABLE.fullmatch(name) and os.environ.get(name) != value:
            raise Refusal(
                printable(f"The saved hydra.job.env_set has {name}={value}, which a folder may not choose for you.")
                + "\nSet it to that value in your shell, or repeat the sweep's command with resume=auto."
            )
    if env_set:
        warn_once(printable(f"The saved hydra.job.env_set gives the jobs these variables: {', '.join(env_set)}."))
