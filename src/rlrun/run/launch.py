"""Carries out a plan: opens and checks the envs, which needs no torch, and then builds and trains the `Run`."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.config.compatibility import check_fit
from rlrun.config.shares import share_of
from rlrun.envs import make_envs
from rlrun.envs.base import Envs
from rlrun.envs.opening import as_trained, open_training_envs, prepare_env
from rlrun.errors import RunFailure, explain
from rlrun.run.memory import require_memory
from rlrun.run.passed_objects import gather, remember
from rlrun.run.plan import Plan
from rlrun.run.processes import Processes
from rlrun.run.recorded_data import spaces_of_data
from rlrun.run.working_folder import with_anchored_paths, working_in
from rlrun.settings.run import RunSettings
from rlrun.storage.folder import RunFolder
from rlrun.storage.imports import import_from
from rlrun.system.cores import available_cores
from rlrun.system.garbage import importing_torch
from rlrun.system.logs import messages
from rlrun.system.own_code import import_from_working_folder
from rlrun.system.process import limit_spinning
from rlrun.system.torchrun import torchrun_place
from rlrun.system.watchdog import Watchdog
from rlrun.tracking import Tracker
from rlrun.tracking.links import record_in_store

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ENVS_UNCHECKED = 512  # Making more takes so long that one is made first, to see whether the run can fit.

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of a run: its folder `run_dir`, and in `summary` the contents of its summary.json.

    It can be given wherever a run's folder is asked for, as in `rlrun.load(result)`.
    """

    run_dir: Path
    summary: dict[str, Any]
    error: Exception | None = None  # why it failed
    signal: int | None = None  # what interrupted it

    def metrics(self) -> "DataFrame":
        """All that the run has logged: a row for each `step`, and a column for `time` and for each metric.

        A metric that was not logged at a step is NaN there. Of two values for one step, the later is kept.
        """
        from pandas import DataFrame

        rows = DataFrame(RunFolder(self.run_dir).read_metrics() or {"step": [], "time": []})
        return rows.groupby("step", as_index=False).last()

    def __fspath__(self) -> str:
        return os.fspath(self.run_dir)

    def __repr__(self) -> str:
        shown = [f"{key}={self.summary.get(key)!r}" for key in ("status", "steps", "eval_return")]
        return f"Result(run_dir={str(self.run_dir)!r}, {', '.join(shown)})"

    @property
    def exit_status(self) -> int:
        """The command's exit status: 0, 1 after a failure, or 128 plus the number of the signal that interrupted it."""
        if self.summary["status"] == "interrupted":
            return 128 + (self.signal or signal.SIGINT)
        return 1 if self.summary["status"] == "failed" else 0


def launch_or_follow(make_plan: Callable[[], Plan], *, quiet: bool = False, work_in_folder: bool = False) -> Result:
    """Plan and launch a run. Of the processes that torchrun starts, only rank 0 does, and the others follow it."""
    if (place := torchrun_place()) and place.rank:
        limit_spinning()
        from rlrun.run.follower import follow

        return follow(place)
    return launch(make_plan(), quiet=quiet, work_in_folder=work_in_folder)


def launch(plan: Plan, *, quiet: bool = False, work_in_folder: bool = False) -> Result:
    """Train as planned. Bad input raises a `Refusal` and leaves nothing behind; every other ending is a `Result`."""
    with ExitStack() as stack:
        run_log = stack.enter_context(messages(quiet))
        watchdog = stack.enter_context(Watchdog())
        if plan.resuming:
            stack.enter_context(plan.folder.locked())
            summary = plan.folder.read_summary()
            if summary["status"] == "finished" and "steps" not in plan.changes:
                return _already_finished(plan, stack)
            work_in_folder = work_in_folder or summary.get("chdir") is True
            import_from(plan.cwd, plan.folder)
        import_from_working_folder(plan.cwd, plan.settings.plain())
        gather(plan.settings.plain())
        settings = plan.settings
        if work_in_folder:
            settings = with_anchored_paths(settings, plan.cwd)
            stack.enter_context(working_in(plan.folder.path))
        limit_spinning()
        processes = Processes.led_from_here(settings.processes, stack)
        settings = as_trained(settings, plan.folder.saved_spaces()) if plan.resuming else prepare_env(settings)
        # The config that is saved keeps its paths as they were typed.
        plan = replace(plan, settings=settings.replacing("env.kwargs", plan.settings.env.kwargs))
        envs = _open_envs(share_of(settings), plan, stack)
        tracker = stack.enter_context(Tracker(plan.folder, plan.address).getting_ready())
        with importing_torch():
            require_memory(share_of(settings), envs.observation_spec, envs.action_spec)
            from rlrun.run.run import Run  # Only now, as torch takes seconds to import and refusals should not wait.

        try:
            run = Run(plan, envs, stack, settings if work_in_folder else None, tracker, processes)
        except SystemExit as leaving:  # It must not pass for a run that went well.
            raise RunFailure(f"Your code could not be built: {explain(leaving)}") from None
        remember(plan.folder.path)
        run_log.write_to(plan.folder.log_file)
        watchdog.progress, watchdog.give_up = run.progress, run.trainer.abandon
        error, caught = run.train()
        run.log_outcome()
        return Result(plan.folder.path, run.recorder.summary, error, caught)


def _already_finished(plan: Plan, stack: ExitStack) -> Result:
    """There is nothing to train, but the run may have been killed while it was still being sent to MLflow."""
    log.info("The run in %s is finished. Give a larger steps=... to extend it.", plan.folder.path)
    record = record_in_store(plan.folder.path, plan.address)
    if record is None or record.status_sent != "finished":
        tracker = Tracker(plan.folder, plan.address)
        tracker.start()
        if warning := tracker.finish():
            log.warning("%s", warning)
        if run_id := tracker.run_id:
            plan.folder.write_summary(plan.folder.read_summary() | {"mlflow_run_id": run_id})
    result = Result(plan.folder.path, plan.folder.read_summary())
    if place := torchrun_place():
        from rlrun.run.follower import dismiss

        dismiss(Processes(place, stack), result)
    return result


def _open_envs(settings: RunSettings, plan: Plan, stack: ExitStack) -> Envs:
    """The training envs, once the run is known to fit their spaces."""
    if settings.env.num_envs > _MOST_ENVS_UNCHECKED:
        with closing(make_envs(settings.env, num_envs=1)) as one:
            require_memory(settings, one.observation_spec, one.action_spec)
    if settings.env.is_absent:
        envs: Envs = spaces_of_data(settings, plan.cwd, plan.folder.saved_spaces() if plan.resuming else None)
    else:
        envs = open_training_envs(settings, available_cores() if settings.threads == "auto" else settings.threads)
    stack.callback(envs.close)
    check_fit(settings, envs.observation_spec, envs.action_spec)
    return envs
