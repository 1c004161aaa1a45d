"""What the trainer needs of any evaluator, and of its results."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from rlrun.interfaces import Metrics, Mode

# The best checkpoint is chosen on one set of episodes and reported on another, or its luck would be reported too.
EpisodeSet = Literal["selection", "report"]


class EvaluationResult(Protocol):
    """Of an evaluation of any kind."""

    @property
    def score(self) -> float:
        """Higher is better."""

    def metrics(self) -> Metrics:
        """For metrics.jsonl."""

    def summary(self) -> dict[str, Any]:
        """For summary.json."""

    def to_json(self) -> dict[str, Any]:
        """For `rlrun eval --json`."""

    def describe(self) -> str: ...


class Evaluator(Protocol):
    """An evaluator of any kind, as the trainer sees it."""

    def evaluate(self, episode_set: EpisodeSet, mode: Mode, poll: Callable[[], None] = ...) -> EvaluationResult: ...
    def close(self) -> None: ...
