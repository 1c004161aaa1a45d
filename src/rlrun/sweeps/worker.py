"""A job in a process of its own, so that whatever befalls it spares the others."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from dataclasses import replace
from types import FrameType

from rlrun.errors import Refusal, RunFailure, how_it_died
from rlrun.run.cores import CORES_VARIABLE
from rlrun.run.launch import launch
from rlrun.sweeps.job import Job

# A fork starts with torch imported, which saves seconds a job. On macOS, system libraries do not survive one.
PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")

_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_PRELOADED = ("rlrun.run.run", "rlrun.envs.local", "rlrun.envs.lookup")


def preload() -> None:
    """Import what every job needs, but run none of it: neither CUDA nor a thread pool survives a fork."""
    if PROCESSES.get_start_method() == "fork":
        gc.disable()  # Collecting during imports finds nothing.
        for module in _PRELOADED:
            importlib.import_module(module)
        gc.freeze()  # Nor does it in the jobs, where it would copy every page that they share.
        gc.enable()


class JobProcess:
    def __init__(self, job: Job, cores: int | None) -> None:
        self.job = job
        self._process = PROCESSES.Process(target=_work, args=(job, cores))
        # Held back until the child has handlers of its own; those it inherits would swallow them.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def has_ended(self) -> bool:
        if (status := self._process.exitcode) is None:
            return False
        state = self.job.summary()["status"]
        was_told_to_stop = status in {128 + number for number in _ENDING_SIGNALS}
        if was_told_to_stop and state == "running":
            self.job.folder.correct_stale_status()
        elif not (was_told_to_stop or state == "failed" or self.job.is_done()):
            self.job.record_failure(f"Its process {how_it_died(status)}. Its output is in {self.job.file('log')}.")
        return True

    def stop(self) -> None:
        """Have it write a checkpoint and end."""
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


def _work(job: Job, cores: int | None) -> None:
    _redirect_output(job)
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    if cores is not None:
        os.environ[CORES_VARIABLE] = str(cores)
    os.environ.update(job.env_set)
    os.chdir(job.sweep.cwd)
    for number in _ENDING_SIGNALS:
        signal.signal(number, _exit_cleanly)
    # Slurm's warning of a time limit reaches every process of a job, and is for the submitit task to act on.
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    sys.exit(_train(job))


def _train(job: Job) -> int:
    try:
        plan = job.plan()
        plan = plan if job.sweep.jobs_track else replace(plan, address=None)
        return launch(plan, work_in_folder=job.sweep.chdir).exit_status
    except Exception as error:
        job.record_failure(str(error) if isinstance(error, Refusal | RunFailure) else traceback.format_exc().rstrip())
        return 1


def _redirect_output(job: Job) -> None:
    with job.file("log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, errors="replace", closefd=False)


def _exit_cleanly(number: int, _frame: FrameType | None) -> None:
    """Before training begins there is nothing to save. Ctrl-C comes twice: from the terminal and from the sweep."""
    for ending in _ENDING_SIGNALS:
        signal.signal(ending, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _stop_when_orphaned() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
