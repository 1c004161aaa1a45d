"""Continue a run from its newest checkpoint, exactly as if it had never stopped.

Usage: rlrun resume RUN|SWEEP [key=value ...]

  RUN          a run's folder, or its MLflow run id
  SWEEP        the folder of a multirun or a search: only what is left of it runs
  steps=2M     extend the run; every schedule then runs over the new budget

The earlier stop.* limits are dropped. Besides steps, these may change: stop.*, eval.*, checkpoint.*, log.*,
tracking.*, callbacks, device, threads, fast, precision, jobs, env.workers, env.worker_timeout and env.copies.

A multirun keeps its stop.* limits, and applies the keys to every job; a search takes trials=N to go further. Both
also take jobs, hydra/launcher and hydra.launcher.*.
"""

from argparse import Namespace
from pathlib import Path

from rlrun.cli.arguments import Arguments
from rlrun.files import typed_path


def run(flags: Namespace, words: list[str]) -> int:
    """Continue the run or the sweep named, and return its exit status."""
    from rlrun.run.launch import launch_or_follow
    from rlrun.run.plan import plan_resume
    from rlrun.storage.sweep_file import held_sweep, holds_sweep
    from rlrun.tracking import find_run

    arguments = Arguments.from_words(words, overrides=True)
    reference = arguments.only("run or sweep", "rlrun resume RUN|SWEEP [key=value ...]")
    if holds_sweep(path := typed_path(reference).resolve()) or held_sweep(path):
        from rlrun.sweeps.resume import resume_sweep

        return resume_sweep(path, arguments.overrides, Path.cwd())
    folder = find_run(reference, Path.cwd(), arguments.override("tracking.uri"))
    return launch_or_follow(lambda: plan_resume(folder, arguments.overrides, Path.cwd())).exit_status
