"""The definition of the number that runs are ranked by."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Score:
    """Which entry of summary.json ranks an algorithm's runs in sweeps, searches and comparisons, and how to plot it."""

    key: str  # in summary.json, where the evaluation result's `summary()` puts it
    description: str  # completes "Scores are ..."
    metric: str  # in metrics.jsonl: what `rlrun compare` plots by default
    lower_is_better: bool = False  # if so, runs are ranked by its negative
    curves: dict[str, str] = field(default_factory=dict)  # the metrics in a run's learning curve, with their labels
    unit: str = ""  # the label of that plot's y axis


MEAN_RETURN = Score("eval_return", "the last policy's mean return", "train/return")
