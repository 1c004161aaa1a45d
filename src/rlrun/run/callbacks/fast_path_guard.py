"""Keeps compiled steps from acting on Python state that a user's callback has changed."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from torch import nn

from rlrun.algorithms.base import Algorithm
from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.algorithms.meter import Meter
from rlrun.interfaces import Learner, State
from rlrun.kernels import StepCompiler
from rlrun.kernels.patches import PatchConvolutions
from rlrun.kernels.snapshot import Snapshot
from rlrun.replay.base import Replay
from rlrun.schedules import Schedules
from rlrun.spaces import ActionSpec
from rlrun.training.callbacks import Callback
from rlrun.training.policy_runner import PolicyRunner
from rlrun.training.trainer import Trainer

# The modules whose functions a compiled step may call.
_STEP_CODE = ("rlrun.algorithms.", "rlrun.models.", "rlrun.ops.", "rlrun.optim.", "torch.nn.functional")
# Recording takes up to a second, so a callback that keeps changing things is better served by plain PyTorch.
_MOST_RECORDINGS = 4


def guarded(
    callbacks: Sequence[Callback], compiler: StepCompiler, algorithm: Learner, on_change: Callable[[], None]
) -> list[Callback]:
    """Put a user's callbacks between two others, so that their changes take effect as they would with `fast=false`.

    While a hook runs, steps are plain PyTorch. If it leaves a change behind, they are compiled again.
    """
    return [_Pause(compiler), *callbacks, FastPathGuard(compiler, algorithm, on_change)]


class _Pause(Callback):
    def __init__(self, compiler: StepCompiler) -> None:
        self._compiler = compiler

    def _pause(self, *_: Any) -> None:
        self._compiler.pause()

    on_start = on_iteration = on_log = on_evaluation = on_checkpoint = on_end = _pause  # type: ignore[assignment]


class FastPathGuard(Callback):
    """Recompiles the steps after a hook has changed what they read, or leaves the fast path if that is frequent.

    Nothing is compiled before `on_start` ends, so its changes do not count.
    """

    state_key = "FastPathGuard"

    def __init__(self, compiler: StepCompiler, algorithm: Learner, on_change: Callable[[], None]) -> None:
        self._compiler, self._on_change = compiler, on_change
        self._built_with = dict(vars(unwrapped(algorithm)))
        self._built_layers = set(algorithm.policy.modules())
        self._snapshot: Snapshot | None = None
        self._changes = 0
        self._reason: str | None = None  # why the run has left the fast path

    def on_start(self, trainer: Trainer) -> None:
        self._compiler.unpause()
        self._take_snapshot(trainer)

    def _check(self, trainer: Trainer, *_: Any) -> None:
        self._compiler.unpause()
        if not (self._snapshot and self._compiler.active and (path := self._snapshot.first_change())):
            return
        self._changes += 1
        self._on_change()
        if self._changes > _MOST_RECORDINGS:
            self._stop(f"a callback keeps changing {_readable(path)}. Changing a tensor in place would keep the speed")
        else:
            self._compiler.record_again()
            self._take_snapshot(trainer)

    on_iteration = on_log = on_evaluation = on_checkpoint = _check  # type: ignore[assignment]

    def on_end(self, trainer: Trainer) -> None:
        self._compiler.unpause()

    def state_dict(self) -> State:
        """A resumed run must round as the unbroken one does, so it leaves the fast path at the same step."""
        return {"changes": self._changes, "reason": self._reason} if self._changes or self._reason else {}

    def load_state_dict(self, state: State) -> None:
        self._changes = state.get("changes", 0)
        if reason := state.get("reason"):
            self._stop(reason)

    def _take_snapshot(self, trainer: Trainer) -> None:
        roots = {"algorithm": trainer.algorithm, "collector.policy_runner": trainer.collector.policy_runner}
        roots["evaluator.policy"] = getattr(trainer.evaluator, "policy", None)
        code = [module for name, module in list(sys.modules.items()) if name.startswith(_STEP_CODE)]
        try:
            self._snapshot = snapshot = Snapshot(roots, code, self._is_unread)
        except (AttributeError, RuntimeError) as error:  # a private name that has gone, or a sparse tensor
            self._compiler.stop(f"what callbacks change cannot be followed ({error})")
            return
        for path in snapshot.own_code:
            self._stop(f"there is a hook or code of your own in {_readable(path)}")
        for path, layer in snapshot.layers().items():
            if _reads_mode(layer) and layer not in self._built_layers:
                self._stop(f"a callback added {_readable(path)}, which depends on train or eval mode")

    def _stop(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._compiler.stop(reason)

    def _is_unread(self, owner: object, name: str) -> bool:
        """What no step reads: the run's own bookkeeping, and whatever a callback hangs on the algorithm."""
        value = vars(owner).get(name)
        is_of_replay = isinstance(value, Replay) or type(value).__module__.startswith("rlrun.replay")
        if is_of_replay or isinstance(value, Schedules | StepCompiler | PatchConvolutions):
            return True
        if isinstance(owner, Algorithm):
            if name in self._built_with:
                return isinstance(self._built_with[name], int | float)  # a counter, such as `updates`
            return not hasattr(type(owner), name)
        if isinstance(owner, nn.Module):
            # The trainer switches the mode all the time. No compiled step has a layer that reads it.
            return name == "training" or _reads_mode(owner)
        return isinstance(owner, PolicyRunner | ActionSpec | Meter) and name.startswith("_")


def _reads_mode(layer: nn.Module) -> bool:
    code = getattr(type(layer).forward, "__code__", None)
    return code is not None and "training" in code.co_names


def _readable(path: str) -> str:
    for container in ("._modules", "._parameters", "._buffers"):
        path = path.replace(container, "")
    return path
