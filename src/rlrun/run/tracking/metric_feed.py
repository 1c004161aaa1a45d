"""Reads metrics.jsonl piece by piece as it grows, and picks out the points that MLflow lacks."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rlrun.run.metric_rows import parse_row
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
            return row["time"] if (row := parse_row(lines.readline())) else None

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
                if (row := parse_row(line)) is None:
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


def _points(row: dict[str, float]) -> Iterator[Point]:
    # With the row's own time a point is the same whenever it is sent, and MLflow ignores an exact repeat.
    timestamp = int(row["time"] * 1000)
    for key, value in row.items():
        if key not in ("step", "time"):
            yield Point(valid_key(key), float(value), timestamp, int(row["step"]))
