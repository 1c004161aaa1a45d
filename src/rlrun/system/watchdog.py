"""Bounds the time that a run takes to end after a signal, however the user's code hangs.

A run normally answers a signal at the end of its rollout. A small process hears of the signal too, and from then on
asks the run each second whether it has made progress. A run that has stalled gives up what it was doing. One that
cannot even answer, because it is stuck in native code, is killed together with all that it started.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Self

import psutil

from rlrun.system.process_tree import ProcessTree

STALL_SECONDS = 20.0  # within the 30 s that Slurm and Kubernetes leave between SIGTERM and SIGKILL
SILENCE_SECONDS = 30.0

log = logging.getLogger(__name__)


class Watchdog:
    """A context manager that ends a run which hangs after it was told to stop.

    Set `progress` to a function whose value changes for as long as the run advances, and `give_up` to one that raises
    an exception, which breaks out of the code that hangs.
    """

    def __init__(self) -> None:
        self.progress: Callable[[], object] = lambda: None
        self.give_up: Callable[[], None] = lambda: None
        self._last_progress: object = object()
        self._last_progress_time = 0.0
        self._has_given_up = False
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():  # Signals reach only the main one.
            return self
        self._start_time = time.time()
        reading, self._pipe = os.pipe()
        self._stack.callback(os.close, self._pipe)
        os.set_blocking(self._pipe, False)
        # SIGURG is ignored by default, so a question that comes late does no harm.
        self._stack.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, self._answer))
        script = Path(__file__).with_name("watchdog_main.py")
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", script, str(os.getpid()), str(SILENCE_SECONDS), *sys.path],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(reading)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        # Python writes each signal's number there as it arrives, even while no Python code can run.
        self._stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(self._pipe, warn_on_full_buffer=False))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        if self._has_given_up:  # The code that hung has had no chance to end what it started.
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if child.create_time() >= self._start_time - 1:  # The system's clock for that is coarse.
                        ProcessTree(child.pid).kill()

    def _answer(self, _number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        if (progress := self.progress()) != self._last_progress:
            self._last_progress, self._last_progress_time = progress, now
            self._tell_alive()
        elif now - self._last_progress_time >= STALL_SECONDS and not self._has_given_up:
            self._has_given_up = True
            self._tell_alive()
            where = f" It is stuck in {frame.f_code.co_filename}, line {frame.f_lineno}." if frame else ""
            log.warning("The run has not moved for %g s since it was told to end.%s", STALL_SECONDS, where)
            self.give_up()

    def _tell_alive(self) -> None:
        with suppress(OSError):
            os.write(self._pipe, b"\0")
