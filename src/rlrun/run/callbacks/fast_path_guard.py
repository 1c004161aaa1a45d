"""Saves what a resumed run needs in order to leave the fast path at the same step as an unbroken one."""

from rlrun.interfaces import State
from rlrun.kernels.guards import GuardedCompiler
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer


class FastPathGuard(Callback):
    """Keeps a `GuardedCompiler`'s history in the checkpoints. It comes after the user's callbacks."""

    state_key = "FastPathGuard"

    def __init__(self, compiler: GuardedCompiler) -> None:
        self.compiler = compiler
        self._history: State | None = None

    def on_start(self, trainer: Trainer) -> None:
        if self._history:
            self.compiler.take_up(self._history)
            self.compiler.note_resume()

    def forget(self) -> None:
        """Give every step a new chance, because the code that made it fall back has been edited."""
        self._history = None

    def state_dict(self) -> State:
        return self.compiler.history()

    def load_state_dict(self, state: State) -> None:
        self._history = state
