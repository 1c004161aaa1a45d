"""The process that keeps MLflow up to date during a run or a sweep. `Tracker` starts it.

Its standard input carries a line of JSON with the address, which may hold credentials, and one with the folder. Then
come any lines "send", and the line "finish". It answers with a line for each new problem. After "finish" it also sends
blank lines while it works, and ends with the problem if it failed.
"""

import gc
import importlib
import json
import logging
import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from rlrun.errors import Refusal, RunFailure
from rlrun.files import is_inside
from rlrun.storage.folder import RunFolder
from rlrun.storage.sweep_file import holds_sweep
from rlrun.tracking.address import Address
from rlrun.tracking.connection import hide_unneeded_packages
from rlrun.tracking.record import claim
from rlrun.tracking.sender import Sender
from rlrun.tracking.store import BUSY_SERVER_SECONDS, LOCAL_WORK_SECONDS, Store, set_mlflow_defaults
from rlrun.tracking.sweep_sender import SweepSender

_SECONDS_BETWEEN_SENDS = 3.0
_LONGEST_SECONDS_AFTER_FAILURES = 30.0


class Mirror:
    """The loop that sends a folder's changes to MLflow every few seconds, and once more when the run ends."""

    def __init__(self, folder: RunFolder, address: Address, trainer_pid: int) -> None:
        is_sweep = holds_sweep(folder.path) and not folder.holds_run()
        self._folder = folder
        self._trainer_pid = trainer_pid
        self._store = Store(address, self._allow)
        self._sender = SweepSender(folder.path, self._store) if is_sweep else Sender(folder, self._store)
        self._run_is_over, self._woken = threading.Event(), threading.Event()
        self._noted: set[str] = set()
        self._pause = _SECONDS_BETWEEN_SENDS
        self._step = (time.monotonic(), LOCAL_WORK_SECONDS)  # When it began, and how long it may take.

    def run(self) -> NoReturn:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        self._notice_retries()
        threading.Thread(target=self._watch, daemon=True).start()
        with suppress(OSError):  # If the folder cannot be written, the first send says so.
            claim(self._folder.path, self._store.address)
        self._warm_up()
        while self._wait_for_next_turn():
            if self._sender.has_news():
                self._send()
        self._exit(self._send())

    def _wait_for_next_turn(self) -> bool:
        """False once the run is over."""
        self._woken.wait(self._pause)
        self._woken.clear()
        return not self._run_is_over.is_set()

    def _warm_up(self) -> None:
        """Do the slow imports during training, so that the end of the run need not wait for them."""
        self._send()
        self._allow(LOCAL_WORK_SECONDS)
        with suppress(ImportError):
            importlib.import_module("rlrun.tracking.curve")
        gc.freeze()
        gc.enable()

    def _send(self) -> str | None:
        """Send what is new, and return the problem if that failed."""
        try:
            self._sender.send()
        except (RunFailure, Refusal) as error:
            problem = " ".join(str(error).split())
            if self._note(problem) and not self._run_is_over.is_set():
                _answer(problem)
            self._pause = min(2 * self._pause, _LONGEST_SECONDS_AFTER_FAILURES)
            return problem
        self._pause = _SECONDS_BETWEEN_SENDS
        return None

    def _notice_retries(self) -> None:
        """Wait longer for a server that answers "retry later" than for a silent one. Only urllib3's log shows that."""

        def notice(record: logging.LogRecord) -> bool:
            histories = [getattr(argument, "history", None) for argument in record.args or ()]
            if any(history and history[-1].status for history in histories):
                started, allowance = self._step
                self._step = (started, max(allowance, BUSY_SERVER_SECONDS))
            return False

        logger = logging.getLogger("urllib3.util.retry")
        logger.setLevel(logging.DEBUG)
        logger.addFilter(notice)

    def _allow(self, seconds: float) -> None:
        self._step = (time.monotonic(), seconds)

    def _watch(self) -> None:
        """Wait for the run's end. From then on, give up on any step that outlasts its allowance."""
        if not self._wait_until_told_to_finish():
            self._correct_status_of_dead_trainer()
        ended = time.monotonic()
        self._run_is_over.set()
        self._woken.set()
        while True:
            started, allowance = self._step
            if time.monotonic() > max(started, ended) + allowance:
                self._exit(f"MLflow at {self._store.address.public} does not answer in time.")
            _answer("")
            time.sleep(0.25)

    def _wait_until_told_to_finish(self) -> bool:
        """False if the trainer died instead. Its forked workers may keep the pipe open, hence both checks."""
        while True:
            while not _has_input(1.0):
                if os.getppid() != self._trainer_pid:
                    return False
            if (line := _read_line()) != b"send\n":
                return bool(line)
            if self._pause == _SECONDS_BETWEEN_SENDS:  # A store that is failing is left in peace.
                self._woken.set()

    def _correct_status_of_dead_trainer(self) -> None:
        with suppress(Refusal):
            for _ in range(30):  # A dying process may close its pipes before it releases its locks.
                if self._folder.correct_stale_status() or self._folder.read_summary()["status"] != "running":
                    return
                time.sleep(0.1)

    def _on_signal(self, number: int, _frame: object) -> None:
        """Ignore signals until the run is over: a scheduler signals every process, and a last checkpoint is to come."""
        if self._run_is_over.is_set():
            self._exit("Sending to MLflow was interrupted.")

    def _note(self, problem: str) -> bool:
        """Write a problem to the run's log once, and return whether it is new."""
        is_new = problem not in self._noted
        self._noted.add(problem)
        if is_new and is_inside(self._folder.log_file, self._folder.path):
            with suppress(OSError), self._folder.log_file.open("a", encoding="utf-8") as log:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} WARNING {problem}\n")
        return is_new

    def _exit(self, problem: str | None) -> NoReturn:
        if problem:
            self._note(problem)
            _answer(problem)
        os._exit(1 if problem else 0)  # Works from either thread, and skips a slow teardown of MLflow.


def _has_input(seconds: float = 0) -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def _import_while_idle(address: Address) -> None:
    """Do the slow imports for as long as the trainer has not named its folder."""
    set_mlflow_defaults()
    store = ["mlflow.store.tracking.sqlalchemy_store"] if address.file else []
    for module in ("mlflow", *store, "rlrun.tracking.curve"):
        if not _has_input():
            with suppress(Exception):  # Sending meets the same fault, and reports it.
                importlib.import_module(module)


def _read_line() -> bytes:
    """Unbuffered, so that `select` still sees the next line."""
    return os.fdopen(0, "rb", buffering=0, closefd=False).readline()


def _answer(line: str) -> None:
    with suppress(OSError):  # The trainer may be dead.
        os.write(1, f"{line}\n".encode(errors="replace"))


def main() -> None:
    """The mirror process: read the folder and the store from standard input, and send until the run ends."""
    sys.stdout = sys.stderr  # Whatever a library prints must not be taken for an answer.
    gc.disable()  # Until the end of `_warm_up`. Collecting during imports finds nothing, in a quarter of their time.
    for number in (signal.SIGINT, signal.SIGTERM):  # As `_on_signal` does later.
        signal.signal(number, signal.SIG_IGN)
    store = json.loads(_read_line())
    address = Address(store["address"], store["is_given"])
    hide_unneeded_packages(address)
    _import_while_idle(address)
    if line := _read_line():  # There is none if the trainer has died.
        request = json.loads(line)
        Mirror(RunFolder(Path(request["folder"])), address, request["trainer_pid"]).run()


if __name__ == "__main__":
    main()
