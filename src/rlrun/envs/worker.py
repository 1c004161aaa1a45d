"""The parent's handle on one worker process."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Pipe
from typing import Any

from rlrun.errors import RunFailure, how_it_died

# A fresh interpreter, where multiprocessing would fork a threaded parent or import its main script again.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from rlrun.envs.worker_main import serve; serve{!r}"


class Worker:
    def __init__(self, indices: range) -> None:
        self.indices = indices
        self._connection, theirs = Pipe()
        arguments = (theirs.fileno(), os.getpid(), threading.current_thread() is threading.main_thread())
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP.format(arguments), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # out of reach of the terminal's Ctrl-C, even while it starts
            )

    def send(self, method: str, *arguments: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a dead worker
            self._connection.send((method, arguments))

    def receive(self, timeout: float) -> Any:
        """The answer to the last request, which may be an error. Raises only if the worker is lost."""
        try:
            if self._connection.poll(min(timeout, 1e6)):  # poll overflows at about 2e6 s
                return self._connection.recv()
        except (EOFError, OSError):
            self.stop(time.monotonic() + 2)
            raise RunFailure(f"{self._name} {how_it_died(self.process.returncode)}.") from None
        self.stop(time.monotonic())
        raise RunFailure(
            f"{self._name} did not answer within {timeout:g} s, and was killed. "
            "If the env is slow and not stuck, raise env.worker_timeout."
        )

    def stop(self, deadline: float) -> None:
        """Wait for the process to leave until `deadline`, then kill it and whatever it started."""
        self._connection.close()
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @property
    def _name(self) -> str:
        first, last = self.indices[0], self.indices[-1]
        return f"The worker process of env {first}" + (f" to env {last}" if last > first else "")
