"""The main loop of a worker process."""

import ctypes
import logging
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

from rlrun.envs.base import NotRestorable
from rlrun.envs.random_streams import streams_for_imports
from rlrun.errors import FAULTS, Refusal, RunFailure, explain

_PR_SET_PDEATHSIG = 1


def serve(socket: int, parent: int, started_by_main_thread: bool) -> None:
    """Answer the parent's requests on `socket` until it asks to close, or exits."""
    _die_with(parent, started_by_main_thread)
    connection = Connection(socket)
    os.set_inheritable(socket, False)
    _send_logs_through(connection)

    envs: Any = None
    answer: Any
    try:
        while (request := connection.recv())[0] != "close":
            method, arguments = request
            try:
                if method == "build":
                    envs, answer = _build(*arguments), None
                else:
                    answer = getattr(envs, method)(*arguments)
            except (Refusal, RunFailure, NotRestorable) as error:
                answer = error
            except FAULTS as error:
                answer = RunFailure(f"A worker process failed: {explain(error, always_trace=True)}")
            connection.send_bytes(pickle.dumps(answer))
    except (EOFError, ConnectionError):
        pass  # the parent has gone
    finally:
        if envs is not None:
            envs.close()


def _build(pickled: bytes, argv: list[str]) -> Any:
    sys.argv[:] = argv  # An env that reads them must find what it does in the parent.
    with streams_for_imports():
        builder = pickle.loads(pickled).fn
    return builder()


def _send_logs_through(connection: Connection) -> None:
    def send(record: logging.LogRecord) -> None:
        with suppress(OSError):
            connection.send(record)

    logger = logging.getLogger("rlrun")
    logger.handlers, logger.propagate = [QueueHandler(SimpleNamespace(put_nowait=send))], False
    logger.setLevel(logging.DEBUG)


def _die_with(parent: int, started_by_main_thread: bool) -> None:
    # The kernel can kill an env that is stuck holding the GIL, but does so when the starting *thread* ends.
    if sys.platform == "linux" and started_by_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
