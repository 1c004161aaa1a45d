"""Hooks into the training loop."""

from typing import TYPE_CHECKING

from rlrun.interfaces import Metrics, State
from rlrun.training.evaluator import Result

if TYPE_CHECKING:
    from rlrun.training.trainer import Trainer


class Callback:
    """Override the hooks that you need. A hook may call `trainer.log(...)` and `trainer.request_stop()`."""

    def on_start(self, trainer: "Trainer") -> None:
        """Before the first rollout of this process; after a resume, `trainer.step` is above 0."""

    def on_iteration(self, trainer: "Trainer", metrics: Metrics) -> None:
        """After learning from a rollout."""

    def on_log(self, trainer: "Trainer", row: Metrics) -> None:
        """With each row of metrics."""

    def on_evaluation(self, trainer: "Trainer", evaluation: Result) -> None:
        """With an `Evaluation` of returns or, from `algo=vae`, a `HeldOutError`."""

    def on_checkpoint(self, trainer: "Trainer") -> None: ...

    def on_end(self, trainer: "Trainer") -> None:
        """However the run ended: see `trainer.status`."""

    def state_dict(self) -> State:
        """What must survive a resume: dicts, lists, tensors, arrays, numbers and strings."""
        return {}

    def load_state_dict(self, state: State) -> None: ...
