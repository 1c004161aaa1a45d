"""The interface between the trainer and any evaluator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from rlrun.envs.base import Envs
from rlrun.interfaces import Compile, Learner, Metrics, Mode, PictureGrids, Policy
from rlrun.settings.run import RunSettings

# The best checkpoint is chosen on one set of episodes and reported on another, or its luck would be reported too.
EpisodeSet = Literal["selection", "report"]


class EvaluationResult(Protocol):
    """The outcome of one evaluation, in each of the forms that a run records or prints."""

    @property
    def score(self) -> float:
        """The number that chooses the best checkpoint. Higher is better."""

    def metrics(self) -> Metrics:
        """A row for metrics.jsonl, with names that start with `eval/`."""

    def summary(self) -> dict[str, Any]:
        """Entries for summary.json, among them the key of the algorithm's `Score`."""

    def to_json(self) -> dict[str, Any]:
        """The document that `rlrun eval --json` prints."""

    def describe(self) -> str:
        """A phrase for the console, such as "500.00 +/- 0.00 over 10 episodes"."""

    def pictures(self) -> PictureGrids:
        """Image grids to save among the run's artifacts. There are none by default."""
        return {}


class Evaluator(Protocol):
    """Scores an algorithm's current weights, without affecting its training."""

    def evaluate(self, episode_set: EpisodeSet, mode: Mode, poll: Callable[[], None] = ...) -> EvaluationResult:
        """Evaluate on a fixed set of episodes. Call `poll` often: it raises if the run has been interrupted."""

    def close(self) -> None:
        """Release the envs, and whatever else was opened."""


@dataclass(frozen=True)
class EvaluationContext:
    """What an algorithm's `evaluator_factory` is given to build its `Evaluator`."""

    settings: RunSettings
    algorithm: Learner
    behavior_policy: Policy  # what acts during training: usually `algorithm.policy`
    make_envs: Callable[..., Envs]  # new evaluation envs, from the keywords `num_envs` and optionally `keep_life_loss`
    compile: Compile  # for the policy's forward pass
