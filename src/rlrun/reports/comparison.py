"""Groups of runs compared by their last policies' scores. The seed is the unit."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.errors import Refusal
from rlrun.reports import statistics
from rlrun.reports.flags import flags_of
from rlrun.reports.grouping import Group, bucket, group_runs
from rlrun.reports.runs import Collection, StoredRun
from rlrun.reports.statistics import Scores
from rlrun.reports.text import counted
from rlrun.settings.score import Score

FEWEST_SEEDS = 5  # in a group, over all its envs
FEWEST_SEEDS_AN_ENV = 3
_MOST_GROUPS_ALL_PAIRED = 5  # With more, the best one is set against each of the others.


@dataclass(frozen=True)
class Estimate:
    """The interquartile mean (IQM) of `n` scores, with its 95% interval where there are enough seeds for one."""

    n: int
    iqm: float
    ci: tuple[float, float] | None

    @classmethod
    def of(cls, strata: Sequence[Scores]) -> "Estimate":
        scores, interval = np.concatenate(strata), statistics.iqm_interval(strata)
        ci = None if interval is None else (float(interval[0]), float(interval[1]))
        return cls(len(scores), float(statistics.interquartile_mean(scores)), ci)


@dataclass(frozen=True)
class Standing:
    """One group's scores and their estimates: a row of the comparison's table."""

    group: Group
    scores: dict[str, Scores]  # raw, by env, one for each seed
    overall: Estimate  # normalised, if the comparison is
    by_env: dict[str, Estimate]  # raw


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
    ranges: dict[str, tuple[float, float]] | None  # the scores that count as 0 and 1, if envs had to be pooled
    flags: list[str]

    @property
    def scored_by(self) -> Score:
        return self.standings[0].group.runs[0].scored_by

    @property
    def scores_are_negated(self) -> bool:
        return self.standings[0].group.runs[0].score_is_negated

    @property
    def usual_metric(self) -> str:
        return self.scored_by.metric

    @property
    def envs(self) -> list[str]:
        return sorted({env for standing in self.standings for env in standing.scores})


def by_seed(runs: Sequence[StoredRun]) -> list[list[StoredRun]]:
    """The runs grouped by seed and sorted by it, so that the order in which they were named changes nothing."""
    return [repeats for _, repeats in sorted(bucket(runs, lambda run: str(run.settings.get("seed"))).items())]


def compare(collection: Collection, by: Sequence[str] = ()) -> Comparison:
    """Group the scored runs by the keys `by`, or by every setting that differs, and rank and test the groups."""
    if not (scored := [run for run in collection.runs if run.score is not None]):
        found = counted(len(collection.runs) + len(collection.missing), "run")
        raise Refusal(f"Of {found}, none has a score. A run gets one at its end, unless eval.episodes=0.")
    kinds = {(run.scored_by.key, run.score_is_negated): run.scored_by.description for run in scored}
    if len(kinds) > 1:
        raise Refusal(f"These runs have different scores: {', and '.join(kinds.values())}. Compare each kind apart.")
    grouping = group_runs(scored, by, collection.swept)
    scores = [{env: _seed_scores(runs) for env, runs in sorted(group.by_env.items())} for group in grouping.groups]
    ranges = _ranges(scores) if any(len(by_env) > 1 for by_env in scores) else None
    standings = [_standing(group, by_env, ranges) for group, by_env in zip(grouping.groups, scores, strict=True)]
    standings.sort(key=lambda standing: -standing.overall.iqm)
    flags = flags_of(collection, grouping)
    if not all(_is_enough(list(standing.scores.values())) for standing in standings):
        flags.append(
            f"With fewer than {FEWEST_SEEDS} scores in a group, or {FEWEST_SEEDS_AN_ENV} on an env, "
            "its interval is too narrow and there is no verdict."
        )
    return Comparison(standings, _pairs(standings), ranges, flags)


def _seed_scores(runs: Sequence[StoredRun]) -> Scores:
    return np.array([np.mean([run.score for run in repeats if run.score is not None]) for repeats in by_seed(runs)])


def _ranges(scores: list[dict[str, Scores]]) -> dict[str, tuple[float, float]]:
    envs = sorted({env for by_env in scores for env in by_env})
    pooled = {env: np.concatenate([by_env[env] for by_env in scores if env in by_env]) for env in envs}
    return {env: (float(values.min()), float(values.max())) for env, values in pooled.items()}


def _standing(group: Group, scores: dict[str, Scores], ranges: dict[str, tuple[float, float]] | None) -> Standing:
    by_env = {env: Estimate.of([values]) for env, values in scores.items()}
    if ranges is None:
        return Standing(group, scores, next(iter(by_env.values())), by_env)
    normalised = [_normalised(values, *ranges[env]) for env, values in scores.items()]
    return Standing(group, scores, Estimate.of(normalised), by_env)


def _normalised(scores: Scores, low: float, high: float) -> Scores:
    return (scores - low) / (high - low) if high > low else np.full_like(scores, 0.5)


def _pairs(standings: list[Standing]) -> list[Pair]:
    couples = list(itertools.combinations(standings, 2))
    shown = couples if len(standings) <= _MOST_GROUPS_ALL_PAIRED else couples[: len(standings) - 1]
    samples = {}
    for index, (first, second) in enumerate(shown):
        if envs := [env for env in first.scores if env in second.scores]:
            samples[index] = [first.scores[env] for env in envs], [second.scores[env] for env in envs]
    # The best group was picked for being so, hence the correction is for all pairs even where few are shown.
    p_values = statistics.holm([statistics.p_value(a, b) for a, b in samples.values()], math.comb(len(standings), 2))
    return [
        Pair(*shown[index], statistics.probability_of_improvement(a, b), p, _is_enough(a) and _is_enough(b))
        for (index, (a, b)), p in zip(samples.items(), p_values, strict=True)
    ]


def _is_enough(strata: Sequence[Scores]) -> bool:
    return sum(map(len, strata)) >= FEWEST_SEEDS and min(map(len, strata)) >= FEWEST_SEEDS_AN_ENV
