"""Reads metrics.jsonl piece by piece as it grows, and picks out the points that MLflow lacks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from rlrun.storage.metric_rows import parse_row, read_rows
from rlrun.tracking.names import valid_key

BATCH_SIZE = 1000  # MLflow's limit for one request.
_LARGEST_INTEGER = 2**63 - 1  # that its databases hold


class MetricPoint(NamedTuple):
    """One value of a metric, with the fields of MLflow's `Metric`. The timestamp is in milliseconds."""

    key: str
    value: float
    timestamp: int
    step: int


class MetricFeed:
    """An incremental reader of metrics.jsonl, which remembers its position and notices when a resume cuts the file."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset = 0
        self._last_line = b""
        self.last_time: float | None = None

    def first_time(self) -> float | None:
        return next((row["time"] for row in read_rows(self._file) if _is_in_range(row)), None)

    def first_point(self) -> MetricPoint | None:
        return next((point for row in filter(_is_in_range, read_rows(self._file)) for point in _points(row)), None)

    def batches(
        self, highest_steps: dict[str, int], *, steps_sent: Mapping[str, Set[int]] | None = None
    ) -> Iterator[list[MetricPoint]]:
        """Yield batches of the points added since the last call, at most one point for each key and step.

        Each key's steps up to its `highest_steps`, and those in its `steps_sent`, are left out. The position advances
        only when the iterator is exhausted, so after a failed send the same points come again.
        """
        if not self._file.exists():
            return
        taken: dict[str, set[int]] = defaultdict(set)
        batch: list[MetricPoint] = []
        with self._file.open("rb") as lines:
            offset, last_line = self._offset, self._last_line
            lines.seek(offset - len(last_line))
            if lines.read(len(last_line)) != last_line:  # A resume has cut the file back.
                offset, last_line = lines.seek(0), b""
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                offset, last_line = offset + len(line), line
                if (row := parse_row(line)) is None or not _is_in_range(row):
                    continue
                self.last_time = row["time"]
                for point in _points(row):
                    is_old = point.step in taken[point.key] or point.step in (steps_sent or {}).get(point.key, ())
                    if not is_old and point.step > highest_steps.get(point.key, -1):
                        taken[point.key].add(point.step)
                        batch.append(point)
                    if len(batch) == BATCH_SIZE:
                        yield batch
                        batch = []
        if batch:
            yield batch
        self._offset, self._last_line = offset, last_line


def _is_in_range(row: dict[str, float]) -> bool:
    """MLflow would reject a damaged row's whole batch, every time."""
    return all(0 <= number <= _LARGEST_INTEGER for number in (row["step"], row["time"] * 1000))


def _points(row: dict[str, float]) -> Iterator[MetricPoint]:
    # With the row's own time a point is the same whenever it is sent, and MLflow ignores an exact repeat.
    timestamp = int(row["time"] * 1000)
    for key, value in row.items():
        if key not in ("step", "time"):
            yield MetricPoint(valid_key(key), float(value), timestamp, int(row["step"]))
