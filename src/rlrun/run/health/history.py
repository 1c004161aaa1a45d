"""A run's rows of metrics, averaged over periods that are long enough to judge it by."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlrun.interfaces import Metrics

_PERIODS_IN_A_RUN = 40
_LONGEST_EARLY_PERIOD = 10_000  # in steps
_FEWEST_EPISODES = 5  # in a point of the curve
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6745


@dataclass(frozen=True)
class ReturnCurve:
    """The mean training return of each of `P` periods. One with too few episodes is joined to the next."""

    means: np.ndarray  # [P]
    episodes: np.ndarray  # [P]

    def gain(self) -> float:
        """How far the best return is above the first."""
        return float(self.means.max() - self.means[0])

    def noise(self) -> float:
        """The deviation of one episode's return, from the median jump between points, which a trend hardly moves."""
        jumps = np.diff(self.means) / np.sqrt(1 / self.episodes[1:] + 1 / self.episodes[:-1])
        return float(np.median(abs(jumps))) / _MEDIAN_OF_ABSOLUTE_NORMAL

    def without_repeats(self) -> "ReturnCurve":
        """The points that differ from the one before. A sparse reward leaves the rest equal, which hides its noise."""
        differs = np.diff(self.means, prepend=np.inf) != 0
        return ReturnCurve(self.means[differs], self.episodes[differs])


class _Episodes(NamedTuple):
    number: float = 0
    total_return: float = 0.0


class History:
    """The means of a run's metrics by period. Periods grow with the run, so even a long one has only a few hundred."""

    def __init__(self, budget: int) -> None:
        self.periods: list[Metrics] = []
        self._shortest_period = min(budget / _PERIODS_IN_A_RUN, _LONGEST_EARLY_PERIOD)
        self._period_start = 0
        self._values: dict[str, list[float]] = defaultdict(list)
        self._points: list[_Episodes] = []
        self._open_point = _Episodes()
        self._episodes = 0.0

    def add(self, step: int, row: Metrics) -> bool:
        """Take a row of metrics, and return whether it ends a period."""
        if "train/episodes" not in row:  # an evaluation's, or a callback's
            return False
        for name, value in row.items():
            if math.isfinite(value):
                self._values[name].append(value)
        ended, self._episodes = row["train/episodes"] - self._episodes, row["train/episodes"]
        if math.isfinite(mean := row.get("train/return", math.nan)):
            self._open_point = _Episodes(self._open_point.number + ended, self._open_point.total_return + ended * mean)
        if step - self._period_start < max(self._shortest_period, step / _PERIODS_IN_A_RUN):
            return False
        self.end_period()
        self._period_start = step
        return True

    def end_period(self) -> None:
        """Close the present period, however short it is."""
        if self._values:
            self.periods.append({name: sum(values) / len(values) for name, values in self._values.items()})
            self._values.clear()
        if self._open_point.number >= _FEWEST_EPISODES:
            self._points.append(self._open_point)
            self._open_point = _Episodes()

    def of(self, metric: str) -> list[float]:
        """A metric's mean in each period that has it, oldest first."""
        return [period[metric] for period in self.periods if metric in period]

    def returns(self) -> ReturnCurve:
        """The training return so far."""
        episodes, totals = np.array(self._points, float).reshape(-1, 2).T
        return ReturnCurve(totals / episodes, episodes)
