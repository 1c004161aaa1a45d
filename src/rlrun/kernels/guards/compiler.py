"""The compiler of a run that has code of the user's own."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from rlrun.devices import CPU
from rlrun.interfaces import State
from rlrun.kernels.compiler import StepCompiler
from rlrun.kernels.guards.facts import Fact, RandomState
from rlrun.kernels.guards.names import Names
from rlrun.kernels.guards.problems import NotAskedFor
from rlrun.kernels.guards.reads import Reads
from rlrun.kernels.guards.step import GuardedStep
from rlrun.kernels.trees import map_tensors

P = ParamSpec("P")
R = TypeVar("R")


class GuardedCompiler(StepCompiler):
    """A `StepCompiler` for any step. One that breaks the rules gives the plain path's result all the same.

    A step that runs none of the user's code is always compiled. `own_classes` says, for each class of the user's in
    the run, whether it is `compilable`. Code that belongs to none of them, such as a hook, is compiled if all are.
    """

    def __init__(
        self, threads: int, notify: Callable[[str], None], own_classes: Mapping[str, bool], device: torch.device = CPU
    ) -> None:
        super().__init__(threads, notify, device)
        self.own_classes = own_classes
        self.is_compilable = bool(own_classes) and all(own_classes.values())
        self.before_recording: Callable[[], None] = lambda: None
        self._has_explained = False
        self._steps: WeakValueDictionary[str, GuardedStep] = WeakValueDictionary()
        self._made: Counter[str] = Counter()
        self._histories: State = {}  # from a checkpoint, for the steps that are yet to be made
        self._at_resume: list[Fact] = []
        self._reason: str | None = None  # why every step is plain

    def __call__(self, step: Callable[P, R], name: str) -> Callable[P, R]:
        key = f"{name}:{self._made[name]}"
        self._made[name] += 1
        guarded = self._steps[key] = GuardedStep(step, name, self)
        guarded.take_up(self._histories.pop(key, {}))
        return guarded

    def with_lasting_results(self, step: Callable[P, R], name: str) -> Callable[P, R]:
        """A `Compile` whose steps return new tensors, as plain ones do, since a user's code may keep them."""
        guarded: Any = self(step, name)

        @functools.wraps(guarded, assigned=(), updated=())
        def call(*args: Any, **kwargs: Any) -> Any:
            result = guarded(*args, **kwargs)
            return result if result is None or guarded.is_plain else map_tensors(Tensor.clone, result)

        return call

    def stop(self, reason: str) -> None:
        self._reason = self._reason or reason
        super().stop(reason)

    def explain_compilable(self, code: NotAskedFor) -> None:
        """Say, once in a run, why steps that call the user's code are not compiled."""
        if self._has_explained:
            return
        self._has_explained = True
        said = f"Steps that call {code.what} ({code.line}) run as plain PyTorch, because it is your own code."
        if classes := " and ".join(name for name, is_compilable in self.own_classes.items() if not is_compilable):
            said += (
                f" Set compilable = True on {classes} to compile them: small networks then learn several times faster."
            )
        self.notify(said)

    def history(self) -> State:
        """What a resumed run needs in order to compile the same calls as an unbroken one."""
        steps = self._histories | {key: history for key, step in self._steps.items() if (history := step.history())}
        return {"steps": steps, "reason": self._reason}

    def take_up(self, history: State) -> None:
        """Go on from a `history`."""
        if reason := history.get("reason"):
            self.stop(reason)
        self._histories = dict(history.get("steps", {}))
        for key, step in self._steps.items():
            step.take_up(self._histories.pop(key, {}))

    def note_resume(self) -> None:
        """Note all the state that the steps could read. No step has yet been recorded that could show it to change."""
        reads = Reads()
        for step in self._steps.values():
            reads.add_root(step.__wrapped__, step.name)
        reads.visit([step.__wrapped__ for step in self._steps.values()], Names(attributes=None))
        self._at_resume = [fact for fact in reads.facts if not isinstance(fact, RandomState)]

    def changed_since_resume(self, facts: Iterable[Fact]) -> str | None:
        """The path of something among `facts` that has changed since `note_resume`, other than a switch."""
        read = {(id(fact.holder), type(fact)): fact for fact in facts}
        for before in self._at_resume:
            if fact := read.get((id(before.holder), type(before))):
                for change in before.changes():
                    if not change.is_switch and fact.covers(change.attribute):
                        return fact.path_of(change.attribute)
        return None
