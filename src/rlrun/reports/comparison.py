"""Groups of runs compared by their scores. The seed is the unit."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rlrun.errors import Refusal
from rlrun.reports import statistics
from rlrun.reports.flags import curve_flags, flags_of
from rlrun.reports.grouping import Group, bucket, group_runs
from rlrun.reports.labels import labelled
from rlrun.reports.options import Options
from rlrun.reports.ranking import Ranking, rank
from rlrun.reports.references import References
from rlrun.reports.runs import Collection, StoredRun, named_apart
from rlrun.reports.statistics import Scores
from rlrun.reports.text import counted
from rlrun.settings.score import MEAN_RETURN, Score

Ranges = dict[str, tuple[float, float]]

FEWEST_SEEDS = 5  # in a group, over all its envs
FEWEST_SEEDS_AN_ENV = 3
_MOST_GROUPS_ALL_PAIRED = 5  # With more, the best one is set against each of the others.


@dataclass(frozen=True)
class Estimate:
    """The interquartile mean (IQM) of `n` scores, with its 95% interval where there are enough seeds for one."""

    n: int
    iqm: float
    ci: tuple[float, float] | None
    missed: int = 0  # how many of the scores only stand in for runs that never reached a threshold

    @classmethod
    def of(cls, strata: Sequence[Scores], missed: int = 0) -> "Estimate":
        scores, interval = np.concatenate(strata), statistics.iqm_interval(strata)
        ci = None if interval is None else (float(interval[0]), float(interval[1]))
        return cls(len(scores), float(statistics.interquartile_mean(scores)), ci, missed)

    @property
    def is_lower_bound(self) -> bool:
        """Whether more runs missed the threshold than the quarter that the IQM leaves out."""
        return self.missed > self.n // 4


@dataclass(frozen=True)
class Standing:
    """One group's scores and their estimates: a row of the comparison's table."""

    group: Group
    scores: dict[str, Scores]  # raw, by env, one for each seed
    overall: Estimate  # normalised, if the comparison is
    by_env: dict[str, Estimate]  # raw
    strata: list[Scores] = field(default_factory=list)  # the scores that `overall` is estimated from
    missed: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # which seeds never reached a threshold
    position: int = 0  # among the groups, in the order in which their runs were named

    @property
    def has_enough_seeds(self) -> bool:
        """Whether its interval can be trusted."""
        return _is_enough(list(self.scores.values()))


@dataclass(frozen=True)
class Pair:
    """The test of whether one group scores better than another."""

    first: Standing
    second: Standing
    probability: float  # that a run of the first beats a run of the second
    p_value: float  # corrected for the number of pairs
    has_enough_seeds: bool

    @property
    def winner(self) -> Standing | None:
        if not self.has_enough_seeds or self.p_value > 1 - statistics.CONFIDENCE:
            return None
        return self.first if self.probability > 0.5 else self.second

    @property
    def verdict(self) -> str:
        if self.winner:
            return f"{self.winner.group.label} is better"
        return "inconclusive" if self.has_enough_seeds else "inconclusive: too few seeds"


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: the ranked groups, the tests between them, and warnings in `flags`."""

    standings: list[Standing]  # the best first
    pairs: list[Pair]
    ranges: Ranges | None  # the scores that count as 0 and 1, if the scores were normalised
    flags: list[str]
    ranking: Ranking = Ranking("final score", MEAN_RETURN.description, MEAN_RETURN.metric)  # noqa: RUF009 (frozen)
    references: References | None = None  # where `ranges` came from, if not from these runs
    smooth: int = 1  # rows of metrics in a curve's moving average

    @property
    def scored_by(self) -> Score:
        return self.standings[0].group.runs[0].scored_by

    @property
    def scores_are_negated(self) -> bool:
        return self.standings[0].group.runs[0].score_is_negated

    @property
    def usual_metric(self) -> str:
        return self.ranking.metric

    @property
    def envs(self) -> list[str]:
        return sorted({env for standing in self.standings for env in standing.scores})

    def with_curve_flags(self) -> "Comparison":
        """The comparison with warnings that name the runs whose curves cannot be drawn."""
        groups = [standing.group for standing in self.standings]
        return replace(self, flags=list(dict.fromkeys([*self.flags, *curve_flags(groups, self.usual_metric)])))


def by_seed(runs: Sequence[StoredRun]) -> list[list[StoredRun]]:
    """The runs grouped by seed and sorted by it, so that the order in which they were named changes nothing."""
    return [repeats for _, repeats in sorted(bucket(runs, lambda run: str(run.settings.get("seed"))).items())]


def compare(collection: Collection, by: Sequence[str] = (), options: Options | None = None) -> Comparison:
    """Group the scored runs by the keys `by`, or by every setting that differs, and rank and test the groups."""
    options = options or Options()
    references = None if options.normalize is None else References.read(options.normalize)
    runs, found = named_apart(collection.runs), counted(len(collection.runs) + len(collection.missing), "run")
    nothing = Refusal(f"Of {found}, none has a score. A run gets one at its end, unless eval.episodes=0.")
    if not (ended := [run for run in runs if run.has_ended]):
        raise nothing
    ended, ranking = rank(ended, options, references)
    if not (scored := [run for run in ended if run.score is not None]):
        raise Refusal(f"Of {found}, none has a whole metrics.jsonl to be scored by.") if options.score else nothing
    grouping = group_runs(scored, by, collection.swept)
    if options.labels is not None:
        grouping = labelled(grouping, options.labels)
    # References are in the metric's units. Where steps are counted, they have set each env's threshold instead.
    references = None if ranking.counts_steps else references
    ranges = _ranges(grouping.groups, references)
    standings = [_standing(group, position, ranges) for position, group in enumerate(grouping.groups)]
    standings.sort(key=lambda standing: (standing.overall.is_lower_bound, -ranking.sign * standing.overall.iqm))
    flags = flags_of(replace(collection, runs=[*ended, *(run for run in runs if not run.has_ended)]), grouping)
    if missed := sum(run.fell_short for run in scored):
        flags.append(
            f"{counted(missed, 'run')} never got there. Such a run counts as one step slower than the longest run on "
            "its env, and + marks a figure that is therefore a lower bound."
        )
    if not all(standing.has_enough_seeds for standing in standings):
        flags.append(
            f"With fewer than {FEWEST_SEEDS} scores in a group, or {FEWEST_SEEDS_AN_ENV} on an env, "
            "its interval is too narrow and there is no verdict."
        )
    comparison = Comparison(
        standings, _pairs(standings, ranking.sign), ranges, flags, ranking, references, options.smooth
    )
    # A table of the runs' own scores need not wait for every curve to be read, unless one of them looks damaged.
    are_curves_moot = options.score is None and all(run.history.ends_with_the_run() for run in scored)
    return comparison if are_curves_moot else comparison.with_curve_flags()


def _seed_scores(runs: Sequence[StoredRun]) -> Scores:
    return np.array([np.mean([run.score for run in repeats if run.score is not None]) for repeats in by_seed(runs)])


def _ranges(groups: list[Group], references: References | None) -> Ranges | None:
    """What counts as 0 and 1 on each env: the references, or else the extreme seeds if envs must be pooled."""
    cells = sorted((cell for group in groups for cell in group.by_env.items()), key=lambda cell: cell[0])
    if references:
        return {env: references.of(env if env in references.ranges else runs[0].env) for env, runs in cells}
    if all(len(group.by_env) == 1 for group in groups):
        return None
    pooled = {
        env: np.concatenate([_seed_scores(runs) for _, runs in same])
        for env, same in bucket(cells, lambda cell: cell[0]).items()
    }
    return {env: (float(scores.min()), float(scores.max())) for env, scores in pooled.items()}


def _standing(group: Group, position: int, ranges: Ranges | None) -> Standing:
    scores = {env: _seed_scores(runs) for env, runs in sorted(group.by_env.items())}
    missed = {
        env: np.array([any(run.fell_short for run in repeats) for repeats in by_seed(group.by_env[env])])
        for env in scores
    }
    by_env = {env: Estimate.of([values], int(missed[env].sum())) for env, values in scores.items()}
    if ranges is None:
        return Standing(group, scores, next(iter(by_env.values())), by_env, list(scores.values()), missed, position)
    strata = [_normalised(values, *ranges[env]) for env, values in scores.items()]
    for values, is_missed in zip(strata, missed.values(), strict=True):
        values[is_missed] = 1  # the worst, even on an env where no run got there
    overall = Estimate.of(strata, sum(estimate.missed for estimate in by_env.values()))
    return Standing(group, scores, overall, by_env, strata, missed, position)


def _normalised(scores: Scores, low: float, high: float) -> Scores:
    return (scores - low) / (high - low) if high > low else np.full_like(scores, 0.5)


def _pairs(standings: list[Standing], sign: int) -> list[Pair]:
    couples = list(itertools.combinations(standings, 2))
    shown = couples if len(standings) <= _MOST_GROUPS_ALL_PAIRED else couples[: len(standings) - 1]
    samples = {}
    for index, (first, second) in enumerate(shown):
        if envs := [env for env in first.scores if env in second.scores]:
            samples[index] = [sign * first.scores[env] for env in envs], [sign * second.scores[env] for env in envs]
    # The best group was picked for being so, hence the correction is for all pairs even where few are shown.
    p_values = statistics.holm([statistics.p_value(a, b) for a, b in samples.values()], math.comb(len(standings), 2))
    return [
        Pair(*shown[index], statistics.probability_of_improvement(a, b), p, _is_enough(a) and _is_enough(b))
        for (index, (a, b)), p in zip(samples.items(), p_values, strict=True)
    ]


def _is_enough(strata: Sequence[Scores]) -> bool:
    return sum(map(len, strata)) >= FEWEST_SEEDS and min(map(len, strata)) >= FEWEST_SEEDS_AN_ENV
