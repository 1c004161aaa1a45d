"""Signals and kills a job's process together with everything that it has started."""

import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

_SECONDS_TO_DIE = 5.0


@contextmanager
def holding_back(signals: Iterable[int]) -> Iterator[None]:
    """Block these signals until the block ends. A process started in it must unblock them itself."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class ProcessTree:
    """A process and its descendants. It remembers them, since they cannot be found once their parent has ended."""

    def __init__(self, pid: int | None) -> None:
        self._members: list[psutil.Process] = []
        assert pid is not None  # psutil would take that for this very process.
        with suppress(psutil.Error):
            self._members.append(psutil.Process(pid))
        self._find_new_members()

    def is_alive(self) -> bool:
        return any(map(_is_alive, self._members))

    def send_signal(self, number: int) -> None:
        for member in self._members:
            with suppress(psutil.Error):
                member.send_signal(number)

    def kill(self) -> None:
        self._find_new_members()
        self.send_signal(signal.SIGKILL)
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _find_new_members(self) -> None:
        for member in list(self._members):
            with suppress(psutil.Error):
                self._members += [child for child in member.children(recursive=True) if child not in self._members]


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A zombie holds its locks until its last thread has ended.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
