"""The number that ranks each run: its own score, a metric's last value, the area under a curve, or steps to a value."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rlrun.errors import Refusal, suggest
from rlrun.reports.grouping import bucket
from rlrun.reports.history import Series
from rlrun.reports.options import Options
from rlrun.reports.references import References
from rlrun.reports.runs import StoredRun
from rlrun.reports.text import number

_LOWER_IS_BETTER = re.compile(r"(^|[/_])(loss|error|cost|regret|seconds)($|[/_])")
_HIGHER_IS_BETTER = re.compile(r"(return|return_last_100|reward|success_rate|per_second|explained_variance)$")


@dataclass(frozen=True)
class Ranking:
    """What a comparison's scores are. They keep their own units and sign, whichever way is better."""

    name: str  # on an axis
    description: str  # completes "Scores are ..."
    metric: str  # what the curves show
    lower_is_better: bool = False
    counts_steps: bool = False  # to a threshold, which some runs may never reach
    note: str = ""  # sentences to follow the description

    @property
    def sign(self) -> int:
        """A score times this is higher for the better run."""
        return -1 if self.lower_is_better else 1


Ranked = tuple[list[StoredRun], Ranking]


def rank(runs: Sequence[StoredRun], options: Options, references: References | None) -> Ranked:
    """Score runs that have ended as `options` ask. A run that cannot be scored so is kept, with the reason."""
    if options.metric:
        _require_logged(runs, "metric", options.metric)
    if options.score is None:
        measured, ranked = _own_score(runs).scored_by.key, _by_own_score(runs, options)
    elif options.score == "auc" or options.threshold is not None:
        measured = options.metric or _own_score(runs).scored_by.metric
        _require_logged(runs, "metric", measured)
        by_area = options.score == "auc"
        ranked = _by_area(runs, measured, options) if by_area else _by_steps(runs, measured, options, references)
    else:
        measured, ranked = options.score, _by_last_value(runs, options.score, options)
    if references:
        references.require_fit(measured)
    return ranked


def _own_score(runs: Sequence[StoredRun]) -> StoredRun:
    """A run that is scored as all the others are."""
    scored = [run for run in runs if run.score is not None] or runs
    kinds = {(run.scored_by.key, run.score_is_negated): run.scored_by.description for run in scored}
    if len(kinds) > 1:
        raise Refusal(f"These runs have different scores: {', and '.join(kinds.values())}. Compare each kind apart.")
    return scored[0]


def _by_own_score(runs: Sequence[StoredRun], options: Options) -> Ranked:
    example = _own_score(runs)
    description = "minus " * example.score_is_negated + example.scored_by.description
    return list(runs), Ranking("final score", description, options.metric or example.scored_by.metric)


def _by_last_value(runs: Sequence[StoredRun], key: str, options: Options) -> Ranked:
    is_lower, note = _direction(runs, key, options)
    in_summaries = {name for run in runs for name, value in run.summary.items() if _is_number(value)}
    if key in in_summaries:
        values = [run.summary.get(key) for run in runs]
        scored = [
            replace(run, score=value if _is_number(value) else None) for run, value in zip(runs, values, strict=True)
        ]
        metric = options.metric or runs[0].scored_by.metric
        return scored, Ranking(key, f"the summary's {key}", metric, is_lower, note=note)
    _require_logged(runs, "score", key, others=[*in_summaries, "auc", "steps_to:VALUE"])
    scored = [_scored(run, key, lambda series: float(series.values[-options.smooth :].mean())) for run in runs]
    which = "the last value" if options.smooth == 1 else f"the mean of the last {options.smooth:,} values"
    return scored, Ranking(f"final {key}", f"{which} of {key}", options.metric or key, is_lower, note=note)


def _by_area(runs: Sequence[StoredRun], metric: str, options: Options) -> Ranked:
    """The area is taken over the steps that all of an env's curves cover, so that a longer run gains nothing."""
    curves = [(run.env, series) for run in runs if (series := run.history.series(metric))]
    spans = {
        env: (max(series.steps[0] for _, series in found), min(series.steps[-1] for _, series in found))
        for env, found in bucket(curves, lambda pair: pair[0]).items()
    }
    for env, (first, last) in spans.items():
        if first > last:
            raise Refusal(
                f"score=auc needs steps that all curves cover, but on {env} one run's {metric} ends at step "
                f"{last:,.0f} and another's starts at {first:,.0f}. Compare runs of like length."
            )

    def scored(run: StoredRun) -> StoredRun:
        return _scored(run, metric, lambda series: series.mean_between(*spans[run.env]))

    is_lower, note = _direction(runs, metric, options)
    covered = ", ".join(f"{first:,.0f} to {last:,.0f} on {env}" for env, (first, last) in sorted(spans.items()))
    note = f"The area is divided by the steps that it covers, which every run reached: {covered}. {note}".strip()
    ranking = Ranking(f"mean {metric} over training", f"the area under {metric}", metric, is_lower, note=note)
    return list(map(scored, runs)), ranking


def _by_steps(runs: Sequence[StoredRun], metric: str, options: Options, references: References | None) -> Ranked:
    """A run that never gets there counts as one step slower than the longest run on its env, and is marked."""
    value = float(options.threshold or 0)
    is_lower, note = _direction(runs, metric, options)
    longest = {env: max(run.steps for run in same) for env, same in bucket(runs, lambda run: run.env).items()}

    def scored(run: StoredRun) -> StoredRun:
        series = run.history.series(metric)
        # A run that never logged the metric is known to have fallen short only if it never ended an episode.
        if series is None or not (series or (metric.startswith("train/") and run.summary.get("episodes") == 0)):
            return replace(run, score=None, why_unscored=run.history.gap(metric))
        low, high = references.of(run.env) if references else (0, 1)
        goal, values = low + value * (high - low), series.smoothed(options.smooth).values
        # The first values are means of fewer rows, which one lucky row could carry.
        is_there = (values <= goal if is_lower else values >= goal) & (np.arange(len(values)) >= options.smooth - 1)
        if is_there.any():
            return replace(run, score=float(series.steps[is_there.argmax()]))
        return replace(run, score=float(longest[run.env] + 1), fell_short=True)

    curve = metric if options.smooth == 1 else f"the mean of {options.smooth:,} values of {metric}"
    goal = number(value) + (f" (where {references.meaning})" if references else "")
    description = f"the steps until {curve} first {'fell to' if is_lower else 'reached'} {goal}"
    note = "Fewer are better." + (" With better=lower, the metric must fall to the value instead." if note else "")
    ranking = Ranking(f"steps to {number(value)}", description, metric, True, counts_steps=True, note=note)
    return list(map(scored, runs)), ranking


def _scored(run: StoredRun, metric: str, measure: Callable[[Series], float]) -> StoredRun:
    if series := run.history.series(metric):
        return replace(run, score=measure(series))
    return replace(run, score=None, why_unscored=run.history.gap(metric))


def _direction(runs: Sequence[StoredRun], metric: str, options: Options) -> tuple[bool, str]:
    """Whether less of the metric is better, and a sentence that says so unless it goes without saying."""
    declared = [run.scored_by for run in runs if metric in (run.scored_by.metric, run.scored_by.key)]
    if options.better:
        is_lower = options.better == "lower"
    elif declared:
        is_lower = declared[0].lower_is_better
    elif not (is_lower := bool(_LOWER_IS_BETTER.search(metric))) and not _HIGHER_IS_BETTER.search(metric):
        return False, "Higher is taken to be better; better=lower ranks the other way."
    return is_lower, "Lower is better." if is_lower and options.threshold is None else ""


def _require_logged(runs: Sequence[StoredRun], key: str, metric: str, others: Sequence[str] = ()) -> None:
    for run in runs:
        run.history.series(metric)
        if metric in run.history.names:
            return
    if not (logged := {name for run in runs for name in run.history.names}):
        raise Refusal(f"{key}={metric} needs the runs' metrics.jsonl, and none of those files can be read.")
    raise Refusal(f"{key}={metric} was not logged by these runs. {suggest(metric, [*logged, *others])}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
