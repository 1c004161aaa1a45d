"""Reads metrics.jsonl piece by piece as it grows, and picks out the points that MLflow lacks."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.run.tracking.names import valid_key

BATCH_SIZE = 1000  # MLflow's limit for one request.


class Point(NamedTuple):
    key: str
    value: float
    timestamp: int
    step: int


class MetricFeed:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset = 0
        self._last_line = b""
        self.last_time: float | None = None

    def first_time(self) -> float | None:
        if not self._file.exists():
            return None
        with self._file.open("rb") as lines:
            return row["time"] if (row := _parse(lines.readline())) else None

    def batches(self, highest_steps: dict[str, int]) -> Iterator[list[Point]]:
        """New points beyond each key's highest step so far. What was not taken to the end comes again."""
        if not self._file.exists():
            return
        highest_steps = dict(highest_steps)
        batch: list[Point] = []
        with self._file.open("rb") as lines:
            offset, last_line = self._offset, self._last_line
            lines.seek(offset - len(last_line))
            if lines.read(len(last_line)) != last_line:  # A resume has cut the file back.
                offset, last_line = lines.seek(0), b""
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                offset, last_line = offset + len(line), line
                if (row := _parse(line)) is None:
                    continue
                self.last_time = row["time"]
                for point in _points(row):
                    if point.step > highest_steps.get(point.key, -1):
                        highest_steps[point.key] = point.step
                        batch.append(point)
                    if len(batch) == BATCH_SIZE:
                        yield batch
                        batch = []
        if batch:
            yield batch
        self._offset, self._last_line = offset, last_line


def read_rows(file: Path) -> Iterator[dict[str, Any]]:
    """Every sound row, without holding a long history in memory."""
    with file.open("rb") as lines:
        yield from filter(None, map(_parse, lines))


def _parse(line: bytes) -> dict[str, Any] | None:
    """None for a damaged line, which must not hold back those after it."""
    try:
        row = json.loads(line)
        return {**row, "step": int(row["step"]), "time": float(row["time"])}
    except (ValueError, TypeError, KeyError, OverflowError):
        return None


def _points(row: dict[str, Any]) -> Iterator[Point]:
    # With the row's own time a point is the same whenever it is sent, and MLflow ignores an exact repeat.
    timestamp = int(row["time"] * 1000)
    for key, value in row.items():
        if key not in ("step", "time") and isinstance(value, int | float):
            yield Point(valid_key(key), float(value), timestamp, row["step"])
