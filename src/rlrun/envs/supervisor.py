"""A small process between the trainer and a worker. However either ends, it kills all that the worker started."""

import ctypes
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_PR_SET_CHILD_SUBREAPER = 36


def fork_worker(socket: int, parent: int) -> int:
    """Fork a worker and become its supervisor. Only the worker returns, with the supervisor's process id.

    Closing the supervisor's standard input makes it kill the worker.
    """
    # A scheduler signals every process of a job, and the parent still needs its envs for a last checkpoint.
    # Unlike SIG_IGN, a handler is not passed on to programs that an env starts.
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: None)
    if sys.platform == "linux":  # Orphans become its children, even those that have left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    supervisor = os.getpid()
    if worker := os.fork():
        os.close(socket)
        _supervise(worker, parent)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.register_at_fork(after_in_child=_obey_signals)
    return supervisor


def _obey_signals() -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def _supervise(worker: int, parent: int) -> NoReturn:
    threading.Thread(target=_kill_when_abandoned, args=(parent,), daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with suppress(ChildProcessError):  # None is left.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()
                os.wait()
    # It ends as the worker did, so that the parent can say how.
    if (status := os.waitstatus_to_exitcode(ended[1])) < 0:
        _obey_signals()
        os.kill(os.getpid(), -status)
    os._exit(abs(status))


def _kill_when_abandoned(parent: int) -> None:
    # A fork of the parent may keep the pipe open after the parent has died.
    while os.getppid() == parent and not select.select([0], [], [], 0.5)[0]:
        pass
    _kill_descendants()


def _kill_descendants() -> None:
    from rlrun.system.process_tree import ProcessTree  # Only now, as a worker that closes in good order leaves none.

    ProcessTree(os.getpid()).kill()
