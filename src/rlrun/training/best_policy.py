"""Keeps a run's best policy, and measures the final scores of the last and the best."""

from collections.abc import Callable

from rlrun.interfaces import Metrics, Mode, Policy, State
from rlrun.settings.run import EvalSettings
from rlrun.training.evaluation import EpisodeSet, EvaluationResult, Evaluator
from rlrun.training.weights import borrowed_weights, copy_weights


class BestPolicyTracker:
    """Evaluates the policy, and keeps a copy of the weights that have scored best.

    `poll` is called throughout an evaluation, and may raise to abort it.
    """

    def __init__(self, settings: EvalSettings, evaluator: Evaluator, policy: Policy, poll: Callable[[], None]) -> None:
        self.settings, self.policy = settings, policy
        self.best: State | None = None  # its step, weights, and score by `settings.best_by`
        self._evaluator, self._poll = evaluator, poll

    def snapshot(self, step: int) -> State:
        """A copy of the current weights, with their step."""
        return {"step": step, "weights": copy_weights(self.policy)}

    def compete(self, step: int) -> EvaluationResult:
        """Score the current policy on the selection episodes, and keep it if they decide and it is the best so far."""
        if self.settings.best_by != "eval_return":
            return self._evaluate("selection")
        if self.best is not None and self.best["score"] is None:
            with borrowed_weights(self.policy, self.best["weights"]):
                self.best["score"] = self._evaluate("selection").score
        result = self._evaluate("selection")
        if self.best is None or result.score >= self.best["score"]:
            self.keep(step, result.score)
        return result

    def is_beaten_by(self, score: float) -> bool:
        """Whether a score is above the best policy's. One that was chosen by another rule has none to compare."""
        return self.best is None or self.best["score"] is None or score > self.best["score"]

    def keep(self, step: int, score: float) -> None:
        """Make the current policy the best."""
        self.best = self.snapshot(step) | {"score": score}

    def reports(self, step: int) -> dict[str, EvaluationResult]:
        """Evaluate the `last` and the `best` policy, on episodes that had no part in choosing either."""
        last = best = self._evaluate("report")
        if self.best is not None and self.best["step"] != step:
            with borrowed_weights(self.policy, self.best["weights"]):
                best = self._evaluate("report")
        return {"last": last, "best": best}

    def row(self, result: EvaluationResult, episode_set: EpisodeSet) -> Metrics:
        """A result as metrics. With `eval.both`, they hold the scores of both greedy and sampled actions."""
        if not self.settings.both:
            return result.metrics()
        other = self._evaluate(episode_set, greedy=not self.settings.greedy)
        greedy, exploring = (result, other) if self.settings.greedy else (other, result)
        return result.metrics() | {"eval/return_greedy": greedy.score, "eval/return_exploring": exploring.score}

    def _evaluate(self, episode_set: EpisodeSet, greedy: bool | None = None) -> EvaluationResult:
        mode: Mode = "greedy" if (self.settings.greedy if greedy is None else greedy) else "sample"
        return self._evaluator.evaluate(episode_set, mode, self._poll)

    def state_dict(self) -> State:
        rules = {"episodes", "max_steps", "greedy"} if self.settings.best_by == "eval_return" else {"best_by"}
        return {"best": self.best, "selection": self.settings.model_dump(include=rules)}

    def load_state_dict(self, state: State) -> None:
        self.best = state["best"]
        if self.best is not None and state["selection"] != self.state_dict()["selection"]:
            self.best["score"] = None  # Scores under different rules cannot be compared.
