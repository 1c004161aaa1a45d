"""Runs a sweep for a Python caller in a new interpreter, and passes its output, signals and errors along.

Jobs are forked, which is not safe from a process that has used PyTorch's threads or a GPU, as a notebook soon has. The
new process does not import the caller's script, so that needs no `if __name__ == "__main__"`.
"""

import codecs
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any

from rlrun import passed
from rlrun.errors import FAULTS, Refusal, RunFailure, explain, how_it_died
from rlrun.sweeps.processes import holding_back
from rlrun.system.parcels import Parcel, require_sendable
from rlrun.system.process import caught_signals, limit_spinning

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from rlrun.sweeps.fresh_process import serve; serve({socket})"
_SECONDS_BETWEEN_POLLS = 0.2


def run_in_fresh_process(command: Callable[[], int], while_waiting: Callable[[], None], *, quiet: bool) -> int:
    """Call `command` there, and return its exit status. A refusal or a failure is raised here."""
    require_sendable(passed.current())
    request = pickle.dumps(Parcel(command))
    ours, theirs = Pipe()
    with holding_back(_ENDING_SIGNALS):  # until it has handlers, so that an early Ctrl-C prints no traceback
        process = _start(theirs, quiet)
    with ours, process:
        theirs.close()

        def pass_on() -> None:
            process.send_signal(signals[-1])

        with caught_signals(first=pass_on, second=lambda: process.send_signal(signal.SIGINT)) as signals:
            try:
                with suppress(OSError):  # It has been interrupted already.
                    ours.send((request, sys.argv))
                answer = _wait(process, ours, while_waiting)
            except BaseException:
                process.terminate()
                raise
    if signals:
        return 128 + signals[0]
    if isinstance(answer, Exception):
        raise answer
    if answer is None:
        raise RunFailure(f"The sweep's process {how_it_died(process.returncode)}.")
    return int(answer)


def _start(connection: Connection, quiet: bool) -> subprocess.Popen[bytes]:
    shares_terminal = sys.stdout.isatty() and sys.stdout is sys.__stdout__  # It then draws its own bars.
    return subprocess.Popen(
        [sys.executable, "-u", "-c", _BOOTSTRAP.format(socket=connection.fileno()), *map(str, sys.path)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL if quiet else None if shares_terminal else subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
        pass_fds=[connection.fileno()],
        start_new_session=True,  # Ctrl-C reaches it once, through this process.
    )


def _wait(process: subprocess.Popen[bytes], connection: Connection, while_waiting: Callable[[], None]) -> Any:
    """Print the process's output until it has ended, and return its answer, or None if it gave none."""
    decoder = codecs.getincrementaldecoder("utf-8")
    outputs = {process.stdout: sys.stdout, process.stderr: sys.stderr}
    pending: dict[Any, Any] = {pipe: decoder("replace") for pipe in outputs if pipe} | {connection: None}
    answer = None
    while True:
        has_ended = process.poll() is not None
        ready = select.select(list(pending), [], [], 0 if has_ended else _SECONDS_BETWEEN_POLLS)[0]
        for source in ready:
            if source is connection:
                del pending[source]
                with suppress(EOFError, OSError):
                    answer = connection.recv()
            elif chunk := os.read(source.fileno(), 2**16):
                _write(outputs[source], pending[source].decode(chunk))
            else:
                del pending[source]
        while_waiting()
        if has_ended and not ready:
            return answer


def _write(stream: IO[str], text: str) -> None:
    with suppress(OSError, UnicodeError):  # A closed pipe must not end a sweep.
        stream.write(text)
        stream.flush()


def serve(socket: int) -> None:
    """The new process: it runs the command that arrives on `socket`, and answers with its status or its error."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    os.set_inheritable(socket, False)
    connection = Connection(socket)
    request, sys.argv[:] = connection.recv()
    threading.Thread(target=_stop_when_abandoned, args=[socket], daemon=True).start()
    limit_spinning()
    answer: int | Exception
    try:
        answer = _unpacked(request)()
    except (Refusal, RunFailure) as error:
        answer = error
    except Exception:
        answer = RunFailure(f"The sweep's process failed.\n{traceback.format_exc().rstrip()}")
    with suppress(OSError):
        connection.send(answer)


def _unpacked(request: bytes) -> Any:
    try:
        return pickle.loads(request)
    except FAULTS as error:
        raise Refusal(
            f"Your objects cannot be rebuilt for the sweep's jobs, which run in other processes: {explain(error)}\n"
            "Move what that names into a module. Or call rlrun.train in a loop."
        ) from None


def _stop_when_abandoned(socket: int) -> None:
    with suppress(OSError):
        os.read(socket, 1)  # Nothing more is sent, so this returns when the caller has died.
    os.kill(os.getpid(), signal.SIGTERM)
