"""Sends a whole sweep to MLflow from one process, so that no job pays for importing MLflow or shares its SQLite."""

import time
from contextlib import suppress
from pathlib import Path

from rlrun.errors import Refusal, RunFailure
from rlrun.storage.folder import RunFolder
from rlrun.tracking.record import claim
from rlrun.tracking.sender import Sender
from rlrun.tracking.store import Store
from rlrun.tracking.sweep import runs_of_sweep, send_sweep
from rlrun.tracking.uploads import Stamp, stamp

# A job that has only just started waits for the next turn. If it is short, it is then sent once and whole.
_SECONDS_JUST_STARTED = 3.0


class SweepSender:
    """Sends a sweep's parent run and each job's run. The mirror uses it in place of a `Sender`."""

    def __init__(self, path: Path, store: Store) -> None:
        self._folder = RunFolder(path)
        self._store = store
        self._senders: dict[RunFolder, Sender] = {}
        self._stamp_sent: Stamp | None = None

    def has_news(self) -> bool:
        return True  # Finding out is most of what `send` does when there is none.

    def send(self) -> None:
        """Send every run that has changed. One that fails does not hold up the others; its error is raised last."""
        summary_stamp, summary = stamp(self._folder.summary_file), self._folder.read_summary()
        if self._stamp_sent is None:  # The parent comes first, so that a store out of reach fails once.
            send_sweep(self._folder.path, self._store, "running")
            self._stamp_sent = (0, 0, 0)
        problem = None
        for folder in runs_of_sweep(self._folder.path):
            try:
                self._send_run(
                    folder, sends_itself=bool(summary.get("jobs_track")), can_wait=summary["status"] == "running"
                )
            except (Refusal, RunFailure) as error:
                problem = problem or error
        if summary_stamp != self._stamp_sent:
            send_sweep(self._folder.path, self._store, summary["status"])
            self._stamp_sent = summary_stamp
        if problem:
            raise problem

    def _send_run(self, folder: RunFolder, sends_itself: bool, can_wait: bool) -> None:
        summary = folder.read_summary()
        is_running = summary["status"] == "running"
        if is_running and sends_itself:
            return
        if folder not in self._senders:
            with suppress(OSError):  # If the folder cannot be written, sending says so.
                claim(folder.path, self._store.address)
            self._senders[folder] = Sender(folder, self._store)
        if is_running and can_wait and _has_just_started(folder):
            return
        if (sender := self._senders[folder]).has_news() or not (is_running or summary.get("mlflow_run_id")):
            sender.send(note_id=True)


def _has_just_started(folder: RunFolder) -> bool:
    written = stamp(folder.config_file)
    return written is not None and 0 <= time.time() - written[2] / 1e9 < _SECONDS_JUST_STARTED
