"""Hooks into the training loop."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rlrun.interfaces import Metrics, State
from rlrun.training.evaluation import EvaluationResult

if TYPE_CHECKING:
    from rlrun.training.trainer import Trainer


class Callback:
    """The base class of callbacks, which the trainer calls at fixed points. Override the hooks that you need.

    A hook may call `trainer.log(...)` and `trainer.request_stop()`.
    """

    # The name under which checkpoints hold its state. If it is None, that is the name of its class.
    state_key: str | None = None

    def on_start(self, trainer: "Trainer") -> None:
        """Called before this process's first rollout. After a resume, `trainer.step` is above 0."""

    def on_iteration(self, trainer: "Trainer", metrics: Metrics) -> None:
        """Called after the algorithm has learned from a rollout, with the metrics that it returned."""

    def on_log(self, trainer: "Trainer", row: Metrics) -> None:
        """Called with each row of metrics that is written."""

    def on_evaluation(self, trainer: "Trainer", evaluation: EvaluationResult) -> None:
        """Called with each evaluation's result. For a policy that is an `Evaluation`, with `mean` and `returns`."""

    def on_checkpoint(self, trainer: "Trainer") -> None:
        """Called after a checkpoint has been written."""

    def on_end(self, trainer: "Trainer") -> None:
        """Called last, however the run ended. `trainer.status` says how."""

    def state_dict(self) -> State:
        """Return what must survive a resume: dicts, lists, tensors, arrays, numbers and strings."""
        return {}

    def load_state_dict(self, state: State) -> None:
        """Restore what `state_dict` returned. On a resume it is called before `on_start`."""


def by_state_key(callbacks: Sequence[Callback]) -> dict[str, Callback]:
    """The callbacks by their keys in a checkpoint.

    Callbacks that share a key are numbered, so that adding or dropping another kind leaves them their state.
    """
    keys = [callback.state_key or type(callback).__qualname__ for callback in callbacks]
    return {f"{key}:{keys[:i].count(key)}": callbacks[i] for i, key in enumerate(keys)}


def unmatched_state(callbacks: Sequence[Callback], saved: State) -> tuple[list[str], list[str]]:
    """The keys of saved state that no callback takes, and those of callbacks whose state was not saved."""
    present = by_state_key(callbacks)
    unused = [key for key, state in saved.items() if state and key not in present]
    return unused, [key for key, callback in present.items() if key not in saved and callback.state_dict()]
