"""The three plots of a comparison, each drawn on axes that it is given: curves, scores and performance profiles."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlrun.reports.comparison import Comparison, Standing
from rlrun.reports.curves import curve_of
from rlrun.reports.profiles import profile_of
from rlrun.reports.text import printable

_BAND: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}


@dataclass(frozen=True)
class Entry:
    """A group as every panel shows it."""

    standing: Standing
    label: str
    pen: dict[str, Any]  # its colour and its dashes


def draw_curves(axes: Axes, entries: list[Entry], env: str, metric: str, smooth: int) -> None:
    """Each group's IQM on one env, with its interval or, where the seeds are too few for one, a line for each."""
    for entry in entries:
        if (curve := curve_of(entry.standing.group.by_env.get(env, []), metric, smooth)) is None:
            continue
        colour, marker = entry.pen["color"], "o" if curve.steps[0] == curve.steps[-1] else ""
        axes.plot(curve.steps, curve.iqm, marker=marker, zorder=3, **entry.pen)
        if curve.band is not None:
            axes.fill_between(curve.steps, *curve.band, color=colour, **_BAND)
        elif curve.seeds is not None and curve.seeds.shape[1] > 1:
            axes.plot(curve.steps, curve.seeds, color=colour, linewidth=0.5, alpha=0.5, marker=marker, markersize=2)
    if not axes.lines:
        axes.text(0.5, 0.5, "no curves", transform=axes.transAxes, ha="center", color="grey")
    axes.set_xlim(left=0)
    _count_steps(axes)
    axes.grid()


def draw_scores(axes: Axes, entries: list[Entry], comparison: Comparison) -> None:
    """Each group's IQM, with its interval or, where the seeds are too few for one, a dot for each."""
    for row, entry in enumerate(entries):
        standing, colour = entry.standing, entry.pen["color"]
        if standing.has_enough_seeds and standing.overall.ci:
            axes.plot(standing.overall.ci, [row, row], color=colour, linewidth=7, alpha=0.4, solid_capstyle="butt")
        else:
            scores = np.concatenate(standing.strata)
            axes.plot(scores, np.full(len(scores), row), "o", color=colour, markersize=4, fillstyle="none", mew=0.7)
        mark = ">" if standing.overall.is_lower_bound else "|"
        axes.plot(standing.overall.iqm, row, mark, color=colour, markersize=6 if mark == ">" else 11, mew=2)
    axes.set_yticks(range(len(entries)), [f"{entry.label} ({_count(entry.standing, comparison)})" for entry in entries])
    axes.set_ylim(len(entries) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    has_intervals = any(entry.standing.has_enough_seeds for entry in entries)
    axes.set_xlabel(f"{_score_name(comparison)}\n{'IQM and 95% interval' if has_intervals else 'IQM and seeds'}")
    if comparison.ranking.counts_steps and not comparison.ranges:
        _count_steps(axes)
    axes.grid(axis="x")


def draw_profiles(axes: Axes, entries: list[Entry], comparison: Comparison) -> None:
    """Each group's performance profile. One that is above another everywhere is better by any standard."""
    for entry in entries:
        profile = profile_of(comparison, entry.standing)
        axes.plot(profile.thresholds, profile.shares, drawstyle="steps-post", **entry.pen)
        if profile.band is not None:
            low, high = profile.band
            axes.fill_between(profile.thresholds, low, high, step="post", color=entry.pen["color"], **_BAND)
    axes.set_xlabel(_score_name(comparison))
    axes.set_ylabel(f"share of runs {'below' if comparison.ranking.lower_is_better else 'above'}")
    # A few runs far above the rest, as on Atari, would squeeze all the others into a corner.
    lowest, most = np.quantile(np.concatenate([each for entry in entries for each in entry.standing.strata]), [0, 0.9])
    if (limit := most + (most - lowest)) < axes.get_xlim()[1] and most > lowest:
        axes.set_xlim(lowest - 0.05 * (limit - lowest), limit)
    axes.set_ylim(-0.03, 1.03)
    axes.grid()


def _count(standing: Standing, comparison: Comparison) -> str:
    overall = standing.overall
    return f"{overall.n - overall.missed} of {overall.n}" if comparison.ranking.counts_steps else f"n={overall.n}"


def _score_name(comparison: Comparison) -> str:
    ranking, references = comparison.ranking, comparison.references
    scale = "human-normalised " if references and references.source == "atari" else "normalised "
    name = f"{scale if comparison.ranges else ''}{ranking.name}{' (lower is better)' * ranking.lower_is_better}"
    return textwrap.fill(printable(name), 44)


def _count_steps(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
