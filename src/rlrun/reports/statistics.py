"""Statistics over seeds, after Agarwal et al. 2021, "Deep RL at the Edge of the Statistical Precipice".

A sample is a list of strata: for each env, an array with one score for each seed. Resampling never mixes envs.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

Scores = NDArray[np.float64]
Strata = Sequence[Scores]

CONFIDENCE = 0.95
RESAMPLES = 10_000


def _generator() -> np.random.Generator:
    return np.random.default_rng(0)  # The same runs always give the same report.


def interquartile_mean(scores: Scores) -> Scores:
    """Along the last axis, the mean of what is left without the lowest and the highest quarter."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def bootstrap_iqms(strata: Strata, resamples: int = RESAMPLES) -> Scores:
    """The IQM of each resample, along a new last axis. A stratum's seeds are its own last axis."""
    rng = _generator()
    resampled = [scores[..., rng.integers(n := scores.shape[-1], size=(resamples, n))] for scores in strata]
    return interquartile_mean(np.concatenate(resampled, axis=-1))


def iqm_interval(strata: Strata, resamples: int = RESAMPLES) -> Scores | None:
    """Low and high, from a stratified bootstrap. None if some env has one seed, whose spread is unknown."""
    if min(scores.shape[-1] for scores in strata) < 2:
        return None
    return _interval(bootstrap_iqms(strata, resamples), strata)


def _interval(estimates: Scores, strata: Strata) -> Scores:
    """Low and high among the bootstrap's estimates, which are along the last axis.

    With few seeds the plain percentiles are far too narrow, so they are moved outwards as Student's t is from the
    normal: Hesterberg's expanded percentile interval.
    """
    sizes = [scores.shape[-1] for scores in strata]
    freedom = sum(sizes) - len(sizes)
    tail = ndtr(math.sqrt(sum(sizes) / freedom) * stdtrit(freedom, (1 - CONFIDENCE) / 2))
    return np.quantile(estimates, [tail, 1 - tail], axis=-1)


def share_above(strata: Strata, thresholds: Scores) -> Scores:
    """For each threshold, the share of an env's scores that exceed it, averaged over the envs."""
    return np.mean([(scores > thresholds[:, None]).mean(-1) for scores in strata], axis=0)


def share_interval(strata: Strata, thresholds: Scores, resamples: int = 2000) -> Scores:
    """Low and high of `share_above` at each threshold, from a stratified bootstrap."""
    rng, shares = _generator(), np.zeros((len(thresholds), resamples))
    for scores in strata:
        times_drawn = rng.multinomial(n := len(scores), np.full(n, 1 / n), size=resamples)
        shares += (scores > thresholds[:, None]) @ (times_drawn.T / n)
    return _interval(shares / len(strata), strata)


def _wins(a: Scores, b: Scores) -> Scores:
    """For each pair, 1 where a's score is higher, and a half for a tie."""
    return (1 + np.sign(a[:, None] - b[None, :])) / 2


def probability_of_improvement(a: Strata, b: Strata) -> float:
    """The probability that a run of `a` beats a run of `b` on the same env, averaged over the envs."""
    return float(np.mean([_wins(x, y).mean() for x, y in zip(a, b, strict=True)]))


def p_value(a: Strata, b: Strata, resamples: int = RESAMPLES) -> float:
    """How often the probability of improvement would be as far from a half if the groups were alike.

    A permutation test within each env, which unlike a bootstrap keeps its level however few the seeds.
    """
    rng = _generator()
    is_exact = math.prod(math.comb(len(x) + len(y), len(x)) for x, y in zip(a, b, strict=True)) <= resamples
    shifts = np.zeros(1)
    for x, y in zip(a, b, strict=True):
        both = np.concatenate([x, y])
        # What each score adds to the probability by being among the first group's.
        shares = (_wins(both, both) - 0.5).sum(1) / (len(x) * len(y) * len(a))
        if is_exact:
            shifts = np.add.outer(shifts, list(map(sum, itertools.combinations(shares, len(x))))).ravel()
        else:
            shifts = shifts + rng.permuted(np.tile(shares, (resamples, 1)), axis=1)[:, : len(x)].sum(1)
    as_far = int((abs(shifts) >= abs(probability_of_improvement(a, b) - 0.5) - 1e-9).sum())
    return as_far / len(shifts) if is_exact else (as_far + 1) / (resamples + 1)


def holm(p_values: Sequence[float], family_size: int) -> list[float]:
    """The Holm-Bonferroni correction of p-values that were picked from `family_size` comparisons."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        corrected[index] = floor = min(max(floor, (family_size - rank) * p_values[index]), 1.0)
    return corrected
