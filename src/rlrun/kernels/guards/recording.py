"""Records a step that may be impure, leaves no trace of that run, and returns the facts that the recording rests on."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlrun.kernels.graph import Graph, NotCompilableError
from rlrun.kernels.guards.facts import Contents, Fact, RandomState
from rlrun.kernels.guards.problems import Problem
from rlrun.kernels.guards.tracer import NOISE, Tracer, users_line
from rlrun.kernels.trees import leaves


class Recording(NamedTuple):
    """A step's graph, and the tracer that watched its Python."""

    graph: Graph
    tracer: Tracer


def record_watching(
    step: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    compilable: bool,
    record: Callable[..., Graph],
) -> Recording:
    """Record `step`, or raise a `Problem`. Either way, all the Python state that it changed is put back."""
    tracer = Tracer(compilable)
    arguments: list[Fact] = []  # Their containers are new in each call, so these are not guarded.

    def watched(*args: Any, **kwargs: Any) -> Any:
        arguments.extend(Contents(each, "an argument") for each in _containers([args, kwargs]))
        for constant in leaves([args, kwargs]):
            if not isinstance(constant, Tensor):
                tracer.reads.add_root(constant, type(constant).__name__)
        result = tracer.run(step, *args, **kwargs)
        with torch._C.DisableTorchFunction():
            if problem := tracer.problem or _first_effect([*tracer.reads.facts, *arguments], tracer):
                raise problem
        if any(isinstance(leaf, Tensor) and leaf.requires_grad for leaf in leaves(result)):
            raise Problem(
                "it returns a tensor that carries gradients", "Compile the step that takes them, or detach it"
            )
        return result

    try:
        graph = record(watched, args, kwargs)
    except BaseException as error:
        _undo(tracer.reads.facts)
        if tracer.problem and not isinstance(error, KeyboardInterrupt):
            raise tracer.problem from None
        if isinstance(error, NotCompilableError):
            line = users_line(traceback.walk_tb(error.__traceback__)) if tracer.foreign_code else None
            raise Problem(str(error), _way_out(str(error)), line) from error
        raise
    return Recording(graph, tracer)


def _first_effect(facts: list[Fact], tracer: Tracer) -> Problem | None:
    for fact in facts:
        for change in fact.changes():
            line = tracer.line_of(change.path, writes=True)
            if isinstance(fact, RandomState):
                return Problem(f"it draws random numbers from {change.path}", NOISE, line)
            way_out = "Change a tensor in place, as copy_ does, or make the change outside the step"
            return Problem(f"it changes {change.path}", way_out, line)
    return None


def _undo(facts: list[Fact]) -> None:
    for fact in reversed(facts):
        if not fact.holds():
            fact.restore()


def _containers(tree: Any) -> list[Any]:
    if not isinstance(tree, dict | list | tuple):
        return []
    inner = [each for item in (tree.values() if isinstance(tree, dict) else tree) for each in _containers(item)]
    return inner if isinstance(tree, tuple) else [tree, *inner]


def _way_out(cause: str) -> str:
    if "value" in cause:
        return "Keep the value in a tensor: choose with torch.where, and log with self.meter.record"
    return "Write that part in another way, or do it outside the step"
