"""What a sweep prints while its jobs run."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from rlrun.reports.text import counted, number, printable
from rlrun.storage.folder import score_of
from rlrun.sweeps.job import Job

_SECONDS_BETWEEN_REDRAWS = 0.5
_SECONDS_BETWEEN_LINES = 30.0
_MOST_BARS = 16


def say(text: str) -> None:
    """Print text with its control characters made harmless."""
    with suppress(OSError):  # A closed pipe must not end a sweep.
        print("\n".join(map(printable, text.split("\n"))), flush=True)


class Display:
    """Shows a sweep's progress: a bar for each running job on a terminal, otherwise a line every 30 seconds."""

    def __init__(self) -> None:
        self.headline = ""
        self._shown_time = time.monotonic()
        self._bars: Progress | None = None
        self._tasks: dict[Job | None, TaskID] = {}  # the whole sweep's is under None
        self._done = 0.0

    def __enter__(self) -> "Display":
        if sys.stdout.isatty():
            columns = BarColumn(), TextColumn("{task.description}", markup=False)
            # No thread of its own: jobs are forked from this process.
            self._bars = Progress(*columns, console=Console(), auto_refresh=False, transient=True)
            self._tasks[None] = self._bars.add_task("starting", total=1.0)
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars:
            with suppress(OSError):  # The terminal may be gone.
                self._bars.stop()

    def count(self, done: int, total: int, noun: str) -> None:
        self.headline, self._done = f"{done}/{counted(total, noun)} done", done / max(total, 1)

    def refresh(self, started: Sequence[Job]) -> None:
        now = time.monotonic()
        if now - self._shown_time < (_SECONDS_BETWEEN_REDRAWS if self._bars else _SECONDS_BETWEEN_LINES):
            return
        self._shown_time = now
        steps = {job: min(job.last_step(), job.budget) for job in started}
        running = [job for job in started if steps[job]][:_MOST_BARS]
        if not self._bars:
            say(", ".join([self.headline, *(f"{job.name} at {steps[job] / job.budget:.0%}" for job in running)]))
            return
        for job in self._tasks.keys() - {None, *running}:
            self._bars.remove_task(self._tasks.pop(job))
        for job in running:
            text = printable(f"{steps[job]:,}/{job.budget:,} steps  {job.label}")
            if job not in self._tasks:
                self._tasks[job] = self._bars.add_task(text, total=job.budget)
            self._bars.update(self._tasks[job], completed=steps[job], description=text)
        with suppress(OSError):
            self._bars.update(self._tasks[None], completed=self._done, description=self.headline, refresh=True)


def describe_ending(job: Job) -> str:
    """A job's label, final status and score, in one line."""
    summary = job.summary()
    score = score_of(summary) if job.is_done() else None
    return f"{printable(job.label)}: {summary['status']}" + ("" if score is None else f", score {number(score)}")
