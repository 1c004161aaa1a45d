"""Carries the jobs' notices to the sweep's console. They travel in files, since a job may be on another machine."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from rlrun.reports.text import counted
from rlrun.sweeps.display import say
from rlrun.sweeps.job import Job

_MOST_JOBS_NAMED = 5


class NoticeFile(logging.Handler):
    """In a job's process, appends each notice to the job's file as a line of JSON."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._file = job.file("notices")

    def emit(self, record: logging.LogRecord) -> None:
        entry = [vars(record)["topic"], record.getMessage(), record.levelno >= logging.WARNING]
        with suppress(OSError), self._file.open("a") as file:
            file.write(json.dumps(entry) + "\n")


@dataclass
class _Warning:
    text: str  # as the first job gave it
    labels: dict[str, None] = field(default_factory=dict)  # of the jobs that gave it, in order


class NoticeBoard:
    """In the sweep's process, prints each notice when the first job gives it."""

    def __init__(self) -> None:
        self._shown: set[str] = set()
        self._warnings: dict[str, _Warning] = {}

    def show_new(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            for topic, text, is_warning in _read(job):
                if topic not in self._shown:
                    self._shown.add(topic)
                    say(f"{job.label}: {text}" if is_warning else text)
                if is_warning:
                    self._warnings.setdefault(topic, _Warning(text)).labels[job.label] = None

    def show_repeats(self) -> None:
        """Say which other jobs gave each warning, since it was shown for the first alone."""
        for warning in self._warnings.values():
            first, *others = warning.labels
            if others:
                named = "; ".join(others[:_MOST_JOBS_NAMED]) + ("; ..." if others[_MOST_JOBS_NAMED:] else "")
                more = counted(len(others), "more job")
                say(f"\n{first}: {warning.text}\n  The same warning came from {more}: {named}")


def _read(job: Job) -> Iterator[tuple[str, str, bool]]:
    with suppress(OSError):
        for line in job.file("notices").read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # The job may be in the middle of a line.
                topic, text, is_warning = json.loads(line)
                yield str(topic), str(text), bool(is_warning)
