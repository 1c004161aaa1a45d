"""One metric of one run over its steps, as read from metrics.jsonl."""

import math
import os
from dataclasses import dataclass, field, replace

import numpy as np

from rlrun.reports.statistics import Scores
from rlrun.storage.folder import RunFolder
from rlrun.storage.metric_rows import parse_row, read_rows

_LEAST_COVERED = 0.9  # of a run's steps. A file that ends sooner does not tell how the run went.
_TAIL_BYTES = 2**14


@dataclass(frozen=True)
class Series:
    """A metric's finite values and their steps. Both are empty if the run never logged it."""

    steps: Scores
    values: Scores

    def __len__(self) -> int:
        return len(self.steps)

    def smoothed(self, rows: int) -> "Series":
        """Each value replaced by the mean of the last `rows` values, so that none looks ahead."""
        if rows == 1:
            return self
        sums, stops = np.concatenate([[0], self.values.cumsum()]), np.arange(1, len(self) + 1)
        starts = np.maximum(stops - rows, 0)
        return replace(self, values=(sums[stops] - sums[starts]) / (stops - starts))

    def mean_between(self, first: float, last: float) -> float:
        """The area under the curve between two steps, divided by their distance."""
        steps = np.concatenate([[first], self.steps[(self.steps > first) & (self.steps < last)], [last]])
        values = np.interp(steps, self.steps, self.values)
        return float(np.trapezoid(values, steps) / (last - first) if last > first else values[0])


@dataclass
class History:
    """A run's metrics.jsonl. It is read only when a metric is asked for, and once for each."""

    folder: RunFolder
    steps: int  # that the run took
    names: set[str] = field(default_factory=set)  # of all the metrics in the file, once it has been read
    last_step: int | None = None  # of its last whole row
    _series: dict[str, Series] = field(default_factory=dict)

    def series(self, metric: str) -> Series | None:
        """The metric's curve, or None if the file cannot be read or lacks much of the run."""
        if metric not in self._series:
            self._series[metric] = self._read(metric)
        is_whole = self.last_step is not None and self.last_step >= _LEAST_COVERED * self.steps
        return self._series[metric] if is_whole else None

    def gap(self, metric: str) -> str | None:
        """Why the run has no curve of this metric, if it has none."""
        if (series := self.series(metric)) is None:
            return "metrics.jsonl cannot be read" if self.last_step is None else "metrics.jsonl is cut short"
        return None if len(series) else f"{metric} was never logged"

    def ends_with_the_run(self) -> bool:
        """Whether the file's last row is of the run's last step. Only the end of the file is read."""
        try:
            with self.folder.metrics_file.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                row = parse_row(file.read().rstrip().rpartition(b"\n")[2])
        except OSError:
            return False
        return row is not None and row["step"] >= self.steps

    def _read(self, metric: str) -> Series:
        points = {}
        try:
            for row in read_rows(self.folder.metrics_file):
                self.names.update(row)
                self.last_step = max(int(row["step"]), self.last_step or 0)
                if math.isfinite(row.get(metric, math.nan)):
                    points[row["step"]] = row[metric]
        except (OSError, OverflowError):
            self.last_step = None
        return Series(*np.array(sorted(points.items()), float).reshape(-1, 2).T)
