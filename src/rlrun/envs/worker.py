"""The parent's handle on one worker process."""

import contextlib
import logging
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

from rlrun.errors import RunFailure, how_it_died
from rlrun.system.parcels import with_env_objects

# A fresh interpreter, where multiprocessing would fork a threaded parent or import its main script again.
_BOOTSTRAP = """import sys; sys.path[:] = sys.argv[1:]
from rlrun.envs.supervisor import fork_worker; supervisor = fork_worker({socket}, {parent})
from rlrun.envs.worker_main import serve; serve({socket}, supervisor, True)"""
_SECONDS_TO_KILL = 5


class Worker:
    """A process that builds an object, such as the envs numbered `indices`, and calls its methods on request."""

    def __init__(self, indices: range, *, silent: bool = False, shared_file: int | None = None) -> None:
        """Start the process, which inherits the descriptor `shared_file`. If `silent`, its output is dropped."""
        self.indices, self._silent = indices, silent
        self._connection, theirs = Pipe()
        self._readable = select.poll()  # A connection's own `poll` builds a selector at every call.
        self._readable.register(self._connection, select.POLLIN)
        files = [theirs.fileno()] + ([] if shared_file is None else [shared_file])
        bootstrap = _BOOTSTRAP.format(socket=theirs.fileno(), parent=os.getpid())
        output = subprocess.DEVNULL if silent else None
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", bootstrap, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=files,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C, even while it starts
            )

    def build(self, builder: Callable[[], Any]) -> None:
        """Ask the worker to call `builder`, whose result later requests are sent to."""
        try:
            pickled = pickle.dumps(CloudpickleWrapper(with_env_objects(builder)))
        except Exception as error:
            raise RunFailure(f"The env cannot be sent to a worker process: {error}. Set env.workers=0.") from error
        self.send("build", pickled, sys.argv)

    def send(self, method: str, *arguments: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a dead worker
            self._connection.send_bytes(pickle.dumps((method, arguments)))

    def receive(self, timeout: float) -> Any:
        """The answer to the last request, which may be an error. Raises only if the worker is lost."""
        try:
            while self._readable.poll(min(timeout, 1e6) * 1000):  # poll overflows at about 2e6 s
                if not isinstance(message := self._connection.recv(), logging.LogRecord):
                    return message
                self._log(message)
        except (EOFError, OSError):
            self.stop(time.monotonic() + 2)
            raise RunFailure(f"{self._name} {how_it_died(self.process.returncode)}.") from None
        self.stop(time.monotonic())
        raise RunFailure(
            f"{self._name} did not answer within {timeout:g} s, and was killed. "
            "If the env is slow and not stuck, raise env.worker_timeout."
        )

    def leave(self, seconds: float) -> None:
        """Ask the worker to close its envs and exit, and kill it after `seconds`."""
        self.send("close")
        self.stop(time.monotonic() + seconds)

    def stop(self, deadline: float) -> None:
        """Wait for the worker to leave until `deadline`, then kill it. Whatever it started is killed either way."""
        if self._connection.closed:
            return
        with contextlib.suppress(EOFError, OSError), self._connection:
            while self._connection.poll(max(0, deadline - time.monotonic())):
                if isinstance(message := self._connection.recv(), logging.LogRecord):
                    self._log(message)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, deadline - time.monotonic()))
        assert self.process.stdin is not None
        self.process.stdin.close()  # the supervisor's cue
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_SECONDS_TO_KILL)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # For when the supervisor itself was killed.
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _log(self, record: logging.LogRecord) -> None:
        if not self._silent and (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
            logger.handle(record)

    @property
    def _name(self) -> str:
        first, last = self.indices[0], self.indices[-1]
        return f"The worker process of env {first}" + (f" to env {last}" if last > first else "")
