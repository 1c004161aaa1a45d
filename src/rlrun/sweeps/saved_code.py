"""The code that a sweep's folder asks to have run. The folder may be anyone's, so none of it runs unannounced."""

import functools
import logging
import os
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rlrun.errors import Refusal
from rlrun.reports.text import printable
from rlrun.run.config.trees import Tree
from rlrun.run.own_code import import_from_working_folder, import_named_modules
from rlrun.run.process import import_from
from rlrun.run.tracking.sweep import runs_of_sweep
from rlrun.sweeps.job import Job
from rlrun.sweeps.sweep import Sweep

# These launcher keys hold shell commands, or can have Slurm run or overwrite any file.
_POWERFUL_KEYS = ("setup", "additional_parameters", "submitit_folder")

log = logging.getLogger(__name__)


def with_own_code(sweep: Sweep, work: Tree) -> Sweep:
    """Make the modules that a loaded sweep names importable. Its jobs work in the folder that they come from."""
    for job in work.get("jobs", []):
        _import_for(sweep, job["config"])
    for run in runs_of_sweep(sweep.path):
        with suppress(Refusal):  # Its job reports the damage.
            import_from(Path.cwd(), run)
    return replace(sweep, cwd=sweep.project) if os.fspath(sweep.project) in sys.path else sweep


def find_own_code(job: Job) -> None:
    """Call it in the folder where this command was typed."""
    if job.sweep.origin is None:  # The user has just typed it.
        import_from_working_folder(job.sweep.cwd, job.config)
        return
    _import_for(job.sweep, job.config)
    if job.env_set:
        _announce(f"The saved sweep sets variables for its jobs: {shlex.join(map('='.join, job.env_set.items()))}")
    for key in _POWERFUL_KEYS:
        if value := job.sweep.launcher.settings.get(key):
            _announce(f"The jobs are sent with hydra.launcher.{key}={value}")


def _import_for(sweep: Sweep, config: Tree) -> None:
    import_from_working_folder(Path.cwd(), config)
    import_named_modules(config, sweep.project)


@functools.cache
def _announce(line: str) -> None:
    log.warning("%s", printable(line))
