"""Keeps compiled steps from acting on Python state that a user's callback has changed."""

import sys
from collections.abc import Sequence
from typing import Any

from torch import nn

from rlrun.algorithms.base import Algorithm
from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.algorithms.meter import Meter
from rlrun.dials import Dials
from rlrun.interfaces import Learner, State
from rlrun.kernels import StepCompiler
from rlrun.kernels.patches import PatchConvolutions
from rlrun.kernels.snapshot import Snapshot
from rlrun.spaces import ActionSpec
from rlrun.training.actor import Actor
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

# The modules whose functions a compiled step may call.
_STEP_CODE = ("rlrun.algorithms.", "rlrun.models.", "rlrun.ops.", "rlrun.optim.", "torch.nn.functional")


def guarded(callbacks: Sequence[Callback], compiler: StepCompiler, algorithm: Learner) -> list[Callback]:
    """A user's callbacks, between two that make all that they do act as it would with `fast=false`.

    While a hook runs, steps are plain PyTorch. If it leaves a change behind, they stay so for the rest of the run.
    """
    return [_Pause(compiler), *callbacks, FastPathGuard(compiler, algorithm)]


class _Pause(Callback):
    def __init__(self, compiler: StepCompiler) -> None:
        self._compiler = compiler

    def _pause(self, *_: Any) -> None:
        self._compiler.pause()

    on_start = on_iteration = on_log = on_evaluation = on_checkpoint = on_end = _pause  # type: ignore[assignment]


class FastPathGuard(Callback):
    """Looks for changes after each hook. Nothing is compiled before `on_start` ends, so its changes cost no speed."""

    state_key = "FastPathGuard"

    def __init__(self, compiler: StepCompiler, algorithm: Learner) -> None:
        self._compiler = compiler
        self._built_with = dict(vars(unwrapped(algorithm)))
        self._built_layers = set(algorithm.policy.modules())
        self._snapshot: Snapshot | None = None
        self._reason: str | None = None

    def on_start(self, trainer: Trainer) -> None:
        self._compiler.unpause()
        roots = {"algorithm": trainer.algorithm, "collector.actor": trainer.collector.actor}
        roots["evaluator.policy"] = getattr(trainer.evaluator, "policy", None)
        code = [module for name, module in list(sys.modules.items()) if name.startswith(_STEP_CODE)]
        try:
            self._snapshot = Snapshot(roots, code, self._is_unread)
        except AttributeError as error:
            self._compiler.stop(f"this PyTorch does not show what callbacks change ({error})")
            return
        if self._snapshot.own_code:
            self._stop(f"there is a hook or code of your own in {_readable(self._snapshot.own_code[0])}")

    def _check(self, *_: Any) -> None:
        self._compiler.unpause()
        if self._snapshot and self._compiler.active and (path := self._snapshot.first_change()):
            self._stop(f"a callback changed {_readable(path)}. Changing a tensor in place would keep the speed")

    on_iteration = on_log = on_evaluation = on_checkpoint = _check  # type: ignore[assignment]

    def on_end(self, trainer: Trainer) -> None:
        self._compiler.unpause()

    def state_dict(self) -> State:
        """A resumed run must round as the unbroken one does, so it stays on the plain path."""
        return {"reason": self._reason} if self._reason else {}

    def load_state_dict(self, state: State) -> None:
        if state:
            self._stop(state["reason"])

    def _stop(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._compiler.stop(reason)

    def _is_unread(self, owner: object, name: str) -> bool:
        """What no step reads: the run's own bookkeeping, and whatever a callback hangs on the algorithm."""
        value = vars(owner).get(name)
        if isinstance(value, Dials | StepCompiler | PatchConvolutions) or type(value).__module__.startswith(
            "rlrun.replay"
        ):
            return True
        if isinstance(owner, Algorithm):
            if name in self._built_with:
                return isinstance(self._built_with[name], int | float)  # a counter, such as `updates`
            return not hasattr(type(owner), name)
        if isinstance(owner, nn.Module):
            # The trainer switches the mode all the time. The built-in layers that read it are in no compiled step.
            return owner in self._built_layers if _reads_mode(owner) else name == "training"
        return isinstance(owner, Actor | ActionSpec | Meter) and name.startswith("_")


def _reads_mode(layer: nn.Module) -> bool:
    code = getattr(type(layer).forward, "__code__", None)
    return code is not None and "training" in code.co_names


def _readable(path: str) -> str:
    for container in ("._modules", "._parameters", "._buffers"):
        path = path.replace(container, "")
    return path
