"""Learning curves over seeds: the interquartile mean at each step, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.reports.comparison import by_seed
from rlrun.reports.runs import StoredRun
from rlrun.reports.statistics import Scores, interquartile_mean, iqm_interval

_POINTS = 50
_RESAMPLES = 1000


@dataclass(frozen=True)
class Curve:
    """A metric's interquartile mean over seeds at evenly spaced steps, with its 95% band."""

    steps: Scores
    iqm: Scores
    band: Scores | None  # low and high


def curve_of(runs: Sequence[StoredRun], metric: str) -> Curve | None:
    """A metric's curve over the steps that all seeds cover, as later it would be biased. None if there are none."""
    seeds = [[found for run in repeats if (found := _series(run, metric)) is not None] for repeats in by_seed(runs)]
    if not (everything := [series for repeats in seeds for series in repeats]):
        return None
    first, last = max(series[0, 0] for series in everything), min(series[0, -1] for series in everything)
    if first > last:
        return None
    steps = np.linspace(first, last, _POINTS)
    means = [np.mean([np.interp(steps, *series) for series in repeats], 0) for repeats in seeds if repeats]
    values = np.stack(means, axis=-1)
    return Curve(steps, interquartile_mean(values), iqm_interval([values], _RESAMPLES))


def _series(run: StoredRun, metric: str) -> Scores | None:
    """Steps and values, each averaged within a fiftieth of the run."""
    try:
        points = [(row["step"], row[metric]) for row in run.folder.read_metrics() if metric in row]
    except OSError:
        return None
    if not points:
        return None
    steps, values = np.array(points, float).T
    _, bins, counts = np.unique(np.ceil(steps / max(steps.max(), 1) * _POINTS), return_inverse=True, return_counts=True)
    return np.stack([np.bincount(bins, steps), np.bincount(bins, values)]) / counts
