"""A goal env's `compute_reward` and `compute_terminated`, as functions of batches of goals."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from rlrun.errors import FAULTS, Refusal, explain

_BATCHES_TO_COMPARE = 16


class _InfoWasRead(BaseException):
    """It is not an `Exception`, which a function might catch in order to go on with a default."""


class _NoInfo(dict[str, Any]):
    """Stands in for a step's `info`, which the replay does not hold."""

    def _stop(self, *_: Any, **__: Any) -> NoReturn:
        raise _InfoWasRead

    __getitem__ = __contains__ = __iter__ = __len__ = __eq__ = get = keys = values = items = copy = pop = _stop


class GoalRule:
    """A function of (achieved_goal, desired_goal, info), which may take one pair of goals or a batch of them.

    A function written for one pair often accepts a batch and answers wrongly. So it is called pair by pair until
    its answers for the first batches have proved to be the same.
    """

    def __init__(self, function: Callable[..., Any], name: str, source: str) -> None:
        self.function, self.name, self.source = function, name, source
        self.comparisons_left: int | None = _BATCHES_TO_COMPARE  # None once a comparison has failed

    def __call__(self, achieved: np.ndarray, desired: np.ndarray, *, compare: bool = False) -> np.ndarray:
        """Return the answers [N] as float32. `compare` says that this batch is varied enough to count as proof."""
        if self.comparisons_left == 0 and (together := self._together(achieved, desired)) is not None:
            return together
        answers = np.array([self._alone(*pair) for pair in zip(achieved, desired, strict=True)], np.float32)
        if compare and self.comparisons_left and len(answers) > 1:
            together = self._together(achieved, desired)
            agrees = together is not None and np.allclose(together, answers, atol=1e-6)
            self.comparisons_left = self.comparisons_left - 1 if agrees else None
        if not np.isfinite(answers).all():
            row = np.flatnonzero(~np.isfinite(answers))[0]
            raise Refusal(f"{self.source} gave {answers[row]} for the goals {achieved[row]} and {desired[row]}.")
        return answers

    def is_abstract(self, achieved: np.ndarray, desired: np.ndarray) -> bool:
        """The usual `GoalEnv` base classes declare both methods, and leave a subclass to fill them in."""
        try:
            self._call(achieved[0], desired[0])
        except FAULTS as error:
            return isinstance(error, NotImplementedError)
        return False

    def _together(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray | None:
        with suppress(*FAULTS):
            answers = np.asarray(self._call(achieved, desired), np.float32).reshape(len(achieved))
            return answers if np.isfinite(answers).all() else None
        return None

    def _alone(self, achieved: np.ndarray, desired: np.ndarray) -> float:
        try:
            return float(np.asarray(self._call(achieved, desired)).item())
        except Refusal:
            raise
        except FAULTS as error:
            if (answers := self._together(achieved[None], desired[None])) is not None:  # It takes only batches.
                return float(answers[0])
            raise Refusal(
                f"{self.source} must return one number for (achieved_goal, desired_goal, info), and failed: "
                f"{explain(error)}"
            ) from error

    def _call(self, achieved: np.ndarray, desired: np.ndarray) -> Any:
        try:
            return self.function(achieved.copy(), desired.copy(), _NoInfo())  # It may work in place.
        except _InfoWasRead:
            raise Refusal(
                f"{self.source} reads its info, which replay=hindsight does not store. Compute it from the two goals "
                f"alone, there or in a function named by replay.{self.name}=my_module.{self.name}. What step() adds "
                "whatever the goal, such as the cost of an action or a crash, is kept."
            ) from None


class GoalRules(NamedTuple):
    """What a step pays and whether it ends the episode, for any goal."""

    reward: GoalRule
    terminated: GoalRule | None
    clips_reward: bool  # whether the learner sees only a reward's sign
