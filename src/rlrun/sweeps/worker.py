"""Runs a job in a process of its own, so that its crash cannot affect the others."""

import errno
import gc
import importlib
import io
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, TypeVar

from rlrun.errors import Refusal, RunFailure, how_it_died
from rlrun.run.launch import launch
from rlrun.sweeps.job import Job, is_disk_full_error
from rlrun.sweeps.notices import NoticeFile
from rlrun.sweeps.processes import holding_back
from rlrun.sweeps.saved_code import find_own_code
from rlrun.system.cores import CORES_VARIABLE
from rlrun.system.notices import NOTICE_LOG
from rlrun.system.own_code import remember_loaded_code, work_in
from rlrun.system.parcels import with_objects
from rlrun.system.process import caught_signals, limit_spinning
from rlrun.system.process_tree import ProcessTree

T = TypeVar("T")

# A fork starts with torch imported, which saves seconds a job. On macOS, system libraries do not survive one.
PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")

GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"

_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_DISK_IS_FULL = os.EX_IOERR  # A job's exit status then, since its files may be unable to say so.
_PRELOADED = ("run.run", "envs.local", "envs.lookup", "envs.trial", "algorithms.on_policy", "algorithms.off_policy")


def preload() -> None:
    """Import what every job needs, but run none of it: neither CUDA nor a thread pool survives a fork."""
    if PROCESSES.get_start_method() == "fork":
        limit_spinning()
        gc.disable()  # Collecting during imports finds nothing.
        for module in _PRELOADED:
            importlib.import_module(f"rlrun.{module}")
        with suppress(Exception):  # It needs private parts of PyTorch, and a job can do without it.
            importlib.import_module("rlrun.kernels.recorder")
        remember_loaded_code()  # Later jobs get these versions, even if the files are edited meanwhile.
        gc.freeze()  # Nor does it in the jobs, where it would copy every page that they share.
        gc.enable()


class JobProcess:
    """A job in a child process, started at once, with its output in the job's log."""

    def __init__(self, job: Job, cores: int | None, gpus: str | None = None) -> None:
        self.job = job
        self._stopping: ProcessTree | None = None
        self._process = PROCESSES.Process(target=with_objects(_work), args=(job, cores, gpus))
        # Held back until the child has handlers of its own; those it inherits would swallow them.
        with holding_back(_ENDING_SIGNALS):
            self._process.start()

    def has_ended(self) -> bool:
        if (status := self._process.exitcode) is None:
            return False
        if self._stopping:
            self._stopping.kill()
        if self.job.has_outcome():
            return True
        if status == _DISK_IS_FULL:
            self.job.record_failure(f"Its files cannot be written: {os.strerror(errno.ENOSPC)}. Free some space.")
        elif self._stopping or status - 128 in _ENDING_SIGNALS:
            self.job.record_interruption()
        else:
            self.job.record_failure(f"Its process {how_it_died(status)}. Its output is in {self.job.file('log')}.")
        return True

    def stop(self) -> None:
        """Ask the job to write a checkpoint and exit."""
        if self._process.exitcode is None:
            self._stopping = ProcessTree(self._process.pid)
            self._process.terminate()

    def kill(self) -> None:
        if self._process.exitcode is None:
            self._stopping = self._stopping or ProcessTree(self._process.pid)
            self._stopping.kill()


def in_own_process(function: Callable[..., T], *arguments: Any) -> T | None:
    """Call a function in a child process, and return its result, or None if the process died.

    Its refusal is raised here. A signal ends the child, and this command, at once.
    """
    answers, answering = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=with_objects(_answer), args=(answering, function, arguments))
    process.start()

    def end() -> None:
        if process.exitcode is None:
            ProcessTree(process.pid).kill()

    with answers, answering, caught_signals(first=end, second=end) as signals:
        while not answers.poll(0.05) and process.exitcode is None:
            pass
        answer = answers.recv() if not signals and answers.poll() else None
        end()
        process.join()
    if signals:
        raise SystemExit(128 + signals[0])
    if isinstance(answer, Refusal):
        raise answer
    return answer


def _answer(answering: Connection, function: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    try:
        answer = function(*arguments)
    except Refusal as refusal:
        answer = refusal
    sys.stdout.flush()
    answering.send(answer)


def _work(job: Job, cores: int | None, gpus: str | None) -> None:
    _redirect_output(job)
    NOTICE_LOG.addHandler(NoticeFile(job))
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    if cores is not None:
        os.environ[CORES_VARIABLE] = str(cores)
    if gpus is not None:
        os.environ[GPUS_VARIABLE] = gpus
    os.environ.update(job.env_set)
    for number in _ENDING_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` ignores it.
            signal.signal(number, _exit_cleanly)
    # Slurm's warning of a time limit reaches every process of a job, and is for the submitit task to act on.
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    sys.exit(_train(job))


def _train(job: Job) -> int:
    try:
        find_own_code(job)
        work_in(job.sweep.cwd)
        plan = job.plan()
        plan = plan if job.sweep.jobs_track else replace(plan, address=None)
        result = launch(plan, work_in_folder=job.sweep.chdir)
        status, cause = result.exit_status, result.summary.get("error")
    except Exception as error:
        is_explained = isinstance(error, Refusal | RunFailure) or is_disk_full_error(error)
        status, cause = 1, str(error) if is_explained else traceback.format_exc().rstrip()
        with suppress(OSError):
            job.record_failure(cause)
    return _DISK_IS_FULL if status == 1 and is_disk_full_error(cause) else status


def _redirect_output(job: Job) -> None:
    with job.file("log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    # Unbuffered: text that a full disk refused would be tried again at exit, and change the exit status.
    sys.stdout = sys.stderr = io.TextIOWrapper(io.FileIO(1, "w", closefd=False), errors="replace", write_through=True)


def _exit_cleanly(number: int, _frame: FrameType | None) -> None:
    """Before training begins there is nothing to save. Ctrl-C comes twice: from the terminal and from the sweep."""
    for ending in _ENDING_SIGNALS:
        signal.signal(ending, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _stop_when_orphaned() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
