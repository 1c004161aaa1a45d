"""Hooks into the training loop."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rlrun.interfaces import Metrics, State
from rlrun.training.evaluation import EvaluationResult

if TYPE_CHECKING:
    from rlrun.training.trainer import Trainer


class Callback:
    """Override the hooks that you need. A hook may call `trainer.log(...)` and `trainer.request_stop()`."""

    # The name under which checkpoints hold its state. If it is None, that is the name of its class.
    state_key: str | None = None

    def on_start(self, trainer: "Trainer") -> None:
        """Before the first rollout of this process; after a resume, `trainer.step` is above 0."""

    def on_iteration(self, trainer: "Trainer", metrics: Metrics) -> None:
        """After learning from a rollout."""

    def on_log(self, trainer: "Trainer", row: Metrics) -> None:
        """With each row of metrics."""

    def on_evaluation(self, trainer: "Trainer", evaluation: EvaluationResult) -> None:
        """With an `Evaluation` of returns or, from `algo=vae`, a `HeldOutError`."""

    def on_checkpoint(self, trainer: "Trainer") -> None: ...

    def on_end(self, trainer: "Trainer") -> None:
        """However the run ended: see `trainer.status`."""

    def state_dict(self) -> State:
        """What must survive a resume: dicts, lists, tensors, arrays, numbers and strings."""
        return {}

    def load_state_dict(self, state: State) -> None: ...


def by_state_key(callbacks: Sequence[Callback]) -> dict[str, Callback]:
    """Callbacks that share a key are numbered, so that adding or dropping another kind leaves them their state."""
    keys = [callback.state_key or type(callback).__qualname__ for callback in callbacks]
    return {f"{key}:{keys[:i].count(key)}": callbacks[i] for i, key in enumerate(keys)}


def unmatched_state(callbacks: Sequence[Callback], saved: State) -> tuple[list[str], list[str]]:
    """The keys of saved state that no callback takes, and those of callbacks whose state was not saved."""
    present = by_state_key(callbacks)
    unused = [key for key, state in saved.items() if state and key not in present]
    return unused, [key for key, callback in present.items() if key not in saved and callback.state_dict()]
