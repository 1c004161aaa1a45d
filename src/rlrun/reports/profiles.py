"""Performance profiles (Agarwal et al. 2021): for every threshold, the share of a group's runs that score better."""

from dataclasses import dataclass

import numpy as np

from rlrun.reports.comparison import Comparison, Standing
from rlrun.reports.statistics import Scores, share_above, share_interval

_MARGIN = 0.03  # of the scores' range, on each side, so that a profile is seen to start at 1 and to end at 0


@dataclass(frozen=True)
class Profile:
    """A step function. Each share holds from its threshold to the next, and the thresholds run from bad to good."""

    thresholds: Scores
    shares: Scores
    band: Scores | None  # low and high; None if the seeds are too few


def profile_of(comparison: Comparison, standing: Standing, *, with_band: bool = True) -> Profile:
    """A group's profile, in which every env weighs the same. It spans the scores of all the groups."""
    sign = comparison.ranking.sign
    everyones = sign * np.concatenate([scores for other in comparison.standings for scores in other.strata])
    margin = _MARGIN * (np.ptp(everyones) or 1)
    own = [sign * scores for scores in standing.strata]
    thresholds = np.unique(np.concatenate([*own, [everyones.min() - margin, everyones.max() + margin]]))
    # A run that never reached its goal beats no threshold, whatever number stands in for its steps.
    strata = [np.where(missed, -np.inf, scores) for scores, missed in zip(own, standing.missed.values(), strict=True)]
    band = share_interval(strata, thresholds) if with_band and standing.has_enough_seeds else None
    return Profile(sign * thresholds, share_above(strata, thresholds), band)
