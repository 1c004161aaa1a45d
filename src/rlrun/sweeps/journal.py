"""Optuna's journal of a search, kept with a backup, and repaired when it is opened."""

import bisect
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from rlrun.files import write_atomically
from rlrun.storage.sweep_file import backup_of
from rlrun.sweeps.display import say

Entry = dict[str, Any]


class Journal(BaseJournalBackend):
    """A storage backend for Optuna that writes each entry to a file and to its backup.

    The sweep's lock admits one writer. Optuna's own backend has a lock file, which would outlive a killed process.
    """

    def __init__(self, entries: list[Entry], files: Iterable[Path] = ()) -> None:
        self._entries, self._files = entries, tuple(files)

    @classmethod
    def open(cls, file: Path, parameters: Iterable[str]) -> "Journal":
        """Load the journal up to its first damaged entry. Failed trials are reopened, so that they run again."""
        (own, is_whole), (backup, _) = _read(file), _read(backup_of(file))
        if len(backup) > len(own):
            say(f"{file} is damaged or missing. The search goes on from its backup.")
        elif not is_whole:
            say(f"{file} is damaged after line {len(own)}. What it said from there on is lost.")
        entries = [entry for entry in max(own, backup, key=len) if not _is_of_a_failure(entry)]
        # A trial's values are written one by one. If some are missing, it is proposed again.
        while (trials := _replay(entries)) and _lacks_values(trials[-1], parameters):
            entries.pop()
        for copy in (file, backup_of(file)):
            write_atomically(copy, _as_lines(entries))
        return cls(entries, (file, backup_of(file)))

    def read_logs(self, log_number_from: int) -> list[Entry]:
        return self._entries[log_number_from:]

    def append_logs(self, logs: list[Entry]) -> None:
        lines = _as_lines(logs)
        for file in self._files:
            with file.open("a") as journal:
                journal.write(lines)
        self._entries += map(json.loads, lines.splitlines())


def _as_lines(entries: list[Entry]) -> str:
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)


def _read(file: Path) -> tuple[list[Entry], bool]:
    """The entries up to the first that Optuna cannot replay, and whether that is all of them."""
    lines = file.read_bytes().splitlines() if file.is_file() else []
    entries = []
    with suppress(ValueError):
        for line in lines:
            entries.append(json.loads(line))
    if _replay(entries) is None:
        ends = range(1, len(entries) + 1)
        del entries[bisect.bisect_left(ends, True, key=lambda end: _replay(entries[:end]) is None) :]
    return entries, len(entries) == len(lines)


def _replay(entries: list[Entry]) -> list[FrozenTrial] | None:
    try:
        storage = JournalStorage(Journal(entries))
        return [trial for study in storage.get_all_studies() for trial in storage.get_all_trials(study._study_id)]
    except Exception:  # Optuna trusts its journal, so damage can raise anything.
        return None


def _lacks_values(trial: FrozenTrial, parameters: Iterable[str]) -> bool:
    return not trial.state.is_finished() and trial.params.keys() < set(parameters)


def _is_of_a_failure(entry: Entry) -> bool:
    return entry.get("state") == TrialState.FAIL or "error" in entry.get("user_attr", {})
