"""Reads and cancels jobs with Slurm's own commands. Unlike submitit, this needs no accounting database."""

import os
import re
import subprocess
import time

from rlrun.errors import RunFailure

_FIRST_SECONDS_BETWEEN_READS = 2.0
_MOST_SECONDS_BETWEEN_READS = 60.0
_BACKOFF = 1.5
_SECONDS_TO_ANSWER = 30.0
_DEFAULT_MAX_ARRAY_SIZE = 1001


class SlurmQueue:
    """The ids of the user's queued and running jobs. Polling backs off until a job is submitted or cancelled."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._to_cancel: list[str] = []
        self._next_read = 0.0
        self._has_answered = False
        self._wait = _FIRST_SECONDS_BETWEEN_READS

    def add(self, slurm_id: str) -> None:
        self._ids.add(slurm_id)
        self._read_soon()

    def cancel(self, slurm_id: str) -> None:
        """Cancel a job at the next poll, in one command with any others."""
        self._to_cancel.append(slurm_id)
        self._read_soon()

    def __contains__(self, slurm_id: str) -> bool:
        if self._to_cancel:
            _ask("scancel", *self._to_cancel)
            self._to_cancel.clear()
        if time.monotonic() >= self._next_read:
            if (states := read_queue("--me")) is not None:  # A controller that does not answer has ended nothing.
                self._ids, self._has_answered = set(states), True
            self._next_read = time.monotonic() + self._wait
            self._wait = min(self._wait * _BACKOFF, _MOST_SECONDS_BETWEEN_READS)
        return slurm_id in self._ids

    def still_has(self, slurm_id: str) -> bool:
        """Whether a job that an earlier command submitted is queued. It never guesses, which could submit it twice."""
        if not self._has_answered:
            self._next_read = 0.0
        is_queued = slurm_id in self
        if not self._has_answered:
            raise RunFailure("squeue does not answer, so it is not known which jobs Slurm still has. Try again later.")
        return is_queued

    def _read_soon(self) -> None:
        self._wait = _FIRST_SECONDS_BETWEEN_READS
        self._next_read = min(self._next_read, time.monotonic() + self._wait)


def read_queue(selection: str) -> dict[str, str] | None:
    """Each job's state by its id, in hidden partitions too."""
    answer = _ask("squeue", selection, "--all", "--array", "--noheader", "--format=%i %T")
    return None if answer is None else dict(re.findall(r"^\s*(\d\S*) (\S+)", answer, re.MULTILINE))


def largest_array() -> int:
    """How many jobs the site allows in one array; 1 if it allows no arrays."""
    limits = re.findall(r"\b(?:MaxArraySize|max_array_tasks) *= *(\d+)", _ask("scontrol", "show", "config") or "")
    return max(min(map(int, limits), default=_DEFAULT_MAX_ARRAY_SIZE), 1)


def _ask(*command: str) -> str | None:
    """A command's output, or None if it fails. Variables such as SQUEUE_PARTITION, which hide jobs, are unset."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.check_output(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            errors="replace",
            timeout=_SECONDS_TO_ANSWER,
            start_new_session=True,  # out of reach of Ctrl-C
        )
    except (OSError, subprocess.SubprocessError):
        return None
