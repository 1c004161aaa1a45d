"""Signals and kills a process together with everything that it has started."""

import os
import signal
import time
from contextlib import suppress

import psutil

_SECONDS_TO_DIE = 5.0


class ProcessTree:
    """A process and its descendants, except the caller's own process.

    It remembers them, since they cannot be found once their parent has ended.
    """

    def __init__(self, pid: int | None) -> None:
        self._members: list[psutil.Process] = []
        assert pid is not None  # psutil would take that for this very process.
        with suppress(psutil.Error):
            self._members.append(psutil.Process(pid))
        self._find_new_members()

    def is_alive(self) -> bool:
        return any(map(_is_alive, self._others()))

    def send_signal(self, number: int) -> None:
        for member in self._others():
            with suppress(psutil.Error):
                member.send_signal(number)

    def kill(self) -> None:
        # All are stopped first. One that still ran could start another after the list was made.
        self.send_signal(signal.SIGSTOP)
        while self._find_new_members():
            self.send_signal(signal.SIGSTOP)
        self.send_signal(signal.SIGKILL)
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _others(self) -> list[psutil.Process]:
        return [member for member in self._members if member.pid != os.getpid()]

    def _find_new_members(self) -> bool:
        """Add the descendants that are not members yet, and return whether there were any."""
        known = list(self._members)
        for member in known:
            with suppress(psutil.Error):
                self._members += [child for child in member.children(recursive=True) if child not in self._members]
        return len(self._members) > len(known)


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A zombie holds its locks until its last thread has ended.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
