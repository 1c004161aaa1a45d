"""The life of a worker process: build some envs, then call their methods for the parent until it goes."""

import ctypes
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from rlrun.envs.base import NotRestorable
from rlrun.errors import Refusal, RunFailure

_PR_SET_PDEATHSIG = 1


def serve(socket: int, parent: int, started_by_main_thread: bool) -> None:
    # A scheduler signals every process of a job, and the parent still needs its envs for a last checkpoint.
    # Unlike SIG_IGN, a handler is not passed on to programs that an env starts.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    _die_with(parent, started_by_main_thread)
    connection = Connection(socket)
    os.set_inheritable(socket, False)

    envs: Any = None
    answer: Any
    try:
        while (request := connection.recv())[0] != "close":
            method, arguments = request
            try:
                if method == "build":
                    envs = arguments[0].fn()
                    answer = (envs.observation_spec.to_json(), envs.action_spec.to_json(), envs.time_limit)
                else:
                    answer = getattr(envs, method)(*arguments)
            except (Refusal, RunFailure, NotRestorable) as error:
                answer = error
            connection.send(answer)
    except (EOFError, ConnectionError):
        pass  # the parent has gone
    finally:
        if envs is not None:
            envs.close()


def _die_with(parent: int, started_by_main_thread: bool) -> None:
    # The kernel can kill an env that is stuck holding the GIL, but does so when the starting *thread* ends.
    if sys.platform == "linux" and started_by_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
