"""A compiled step that checks, before each call, that the Python state which it read is as it was."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from rlrun.interfaces import State
from rlrun.kernels.compiler import MAX_SIGNATURES, CompiledStep, Runnable, Signature
from rlrun.kernels.graph import Graph, NotCompilableError
from rlrun.kernels.guards.facts import Change
from rlrun.kernels.guards.guard import Guard
from rlrun.kernels.guards.problems import NotAskedFor, Problem, source_line
from rlrun.kernels.guards.recording import Recording, record_watching
from rlrun.kernels.guards.tracer import Tracer

if TYPE_CHECKING:
    from rlrun.kernels.guards.compiler import GuardedCompiler

# Recording takes up to a second, so state that keeps changing is better served by plain PyTorch.
MOST_CHANGES = 4
_AUDIT_SPACING = 16  # calls 2, 32, 512 and so on


@dataclass
class _Variant:
    """The program for one setting of the step's switches, such as train mode."""

    guard: Guard
    program: Runnable
    tracer: Tracer
    fingerprint: Hashable = None
    calls: int = 1
    audit_at: int = 0  # the call at which it is recorded again, to compare; 0 if it runs none of the user's code


class GuardedStep(CompiledStep):
    """Records its step again when what it read has changed, and runs it as plain PyTorch if that keeps happening.

    The two ways round differently, so a resumed run must leave the fast path at the same call as an unbroken one.
    `history` is what it needs for that.
    """

    _compiler: "GuardedCompiler"

    def __init__(self, step: Any, name: str, compiler: "GuardedCompiler") -> None:
        super().__init__(step, name, compiler)
        self._variants: dict[Hashable, list[_Variant]] = {}
        self._runs_users_code = False
        self._changes = 0
        self._reason: str | None = None  # why it has fallen back
        self._is_resuming = False  # whether it was last called before a checkpoint that has since been loaded
        self._pending: str | None = None  # what had changed between that call and the checkpoint

    def history(self) -> State:
        """What has happened to this step so far. It is empty before the first call."""
        if self._reason:
            return {"reason": self._reason}
        if not (self._variants or self._is_resuming):
            return {}
        change = self._first_change([variant for variants in self._variants.values() for variant in variants])
        return {"changes": self._changes, "pending": change[0].path if change else self._pending}

    def take_up(self, history: State) -> None:
        """Go on from a `history`."""
        if reason := history.get("reason"):
            self.give_up(reason)
        elif history:
            self._changes, self._pending, self._is_resuming = history["changes"], history["pending"], True

    def again(self) -> Any:
        """An env may change a global that the user's network reads, but it has no hold on rlrun's own networks."""
        return self() if self._runs_users_code else super().again()

    def give_up(self, cause: object) -> None:
        self._variants.clear()
        if isinstance(problem := getattr(cause, "__cause__", None), NotAskedFor):
            self.is_plain = True
            self._compiler.plain_steps.add(self.name)
            self._compiler.explain_compilable(problem)
        else:
            self._reason = str(cause)
            super().give_up(cause)

    def _find(self, signature: Signature) -> Runnable | None:
        try:
            variants = self._variants.get(_key(signature), ())
        except TypeError:
            return super()._find(signature)
        for variant in variants:
            if variant.guard.holds():
                variant.calls += 1
                return None if variant.calls == variant.audit_at else variant.program
        if found := self._first_change(variants):
            change, tracer = found
            self._count_change(change.path, tracer)
        return None

    def _compile(self, signature: Signature, args: Sequence[Any], kwargs: dict[str, Any]) -> Runnable:
        if sum(map(len, self._variants.values())) == MAX_SIGNATURES:
            raise NotCompilableError("its constant arguments, its shapes or the switches that it reads keep changing")
        key = _key(signature)
        with self._compiler.compiling():
            graph, tracer = self._record(args, kwargs)
            for variant in self._variants.get(key, ()):
                if variant.calls == variant.audit_at:
                    return self._audit(variant, graph)
            variant = _Variant(Guard(tracer.reads.facts), self._program_of(graph), tracer)
            if tracer.foreign_code:
                variant.fingerprint, variant.audit_at = graph.fingerprint(), 2
                self._runs_users_code = True
        self._variants.setdefault(key, []).append(variant)
        return variant.program

    def _record(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Recording:
        self._compiler.before_recording()
        try:
            recording = record_watching(
                self.__wrapped__, args, kwargs, self._compiler.is_compilable, self._compiler.record
            )
        except Problem as problem:
            raise NotCompilableError(str(problem)) from problem
        if self._is_resuming:
            path = self._pending or self._compiler.changed_since_resume(recording.tracer.reads.facts)
            self._is_resuming, self._pending = False, None
            if path:
                self._count_change(path, recording.tracer)
        return recording

    def _audit(self, variant: _Variant, graph: Graph) -> Runnable:
        """State inside a compiled library is hidden from the guards, but it shows in a second recording."""
        if graph.fingerprint() != variant.fingerprint:
            code = next(iter(variant.tracer.foreign_code))
            what = f"by call {variant.calls} it computed something else, for a cause that rlrun cannot see"
            way_out = "Pass whatever changes in as a tensor, or remove compilable = True"
            raise NotCompilableError(str(Problem(what, way_out, source_line(code.co_filename, code.co_firstlineno))))
        variant.audit_at *= _AUDIT_SPACING
        return variant.program

    def _after_failure(self, failure: str) -> None:
        self.give_up(f"it could not be recorded ({failure}).")

    def _count_change(self, path: str, tracer: Tracer) -> None:
        self._changes += 1
        self._variants.clear()
        if self._changes > MOST_CHANGES:
            way_out = "Keep it in a tensor that you change in place, or make it a scheduled setting"
            problem = Problem(f"it reads {path}, which keeps changing", way_out, tracer.line_of(path, writes=False))
            raise NotCompilableError(str(problem))

    @staticmethod
    def _first_change(variants: Sequence[_Variant]) -> tuple[Change, Tracer] | None:
        """A change that is more than a switch's, and the tracer of the recording that it has made stale."""
        changes = ((change, each.tracer) for each in variants for change in each.guard.changes())
        return next((found for found in changes if not found[0].is_switch), None)


def _key(signature: Signature) -> Hashable:
    """The signature, with the modes that a user's code may have set around the call."""
    return signature, torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"), torch.is_autocast_enabled("cuda")
