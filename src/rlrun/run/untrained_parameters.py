"""Finds the parameters that a loss depends on and that nothing trains."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from rlrun.algorithms.adoption import has_replaced_a_network
from rlrun.algorithms.attributes import FIXED_BY_NAME, in_optimizers, is_copy, parts_of, takes_gradients
from rlrun.algorithms.base import Algorithm
from rlrun.errors import Refusal
from rlrun.interfaces import Metrics
from rlrun.optim.gradients import loss_observer
from rlrun.optim.optimizer import Optimizer
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

_SEARCHES_A_RUN = 100
_PATIENCE = 20  # iterations for which a parameter in an optimizer may wait for its first step

log = logging.getLogger(__name__)


@dataclass
class _Suspect:
    path: str  # as code in the algorithm would write it
    value: Tensor  # when it was found
    used_with: Sequence[Tensor] | None = None  # what a loss that depends on it was differentiated by instead
    is_copy: bool = False  # of another parameter, as in a target network
    waited: int = 0


class UntrainedParameters(Callback):
    """Watches each trainable parameter until it is seen to learn, and reports one that a loss uses but none trains.

    With `refuses` that is a refusal, and otherwise a warning. A parameter that is only used without gradients, as a
    target network's is, is left alone.
    """

    def __init__(self, algorithm: Algorithm[Any], callbacks: Sequence[Callback], refuses: bool) -> None:
        self._algorithm, self._callbacks, self._refuses = algorithm, callbacks, refuses
        self._suspects: dict[Tensor, _Suspect] = {}
        self._cleared: set[Tensor] = set()
        self._iterations = self._searched_at = 0
        self._stack = ExitStack()

    def on_start(self, trainer: Trainer) -> None:
        self._stack.enter_context(self.observing())

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        if self._suspects:
            self.review()
        self._iterations += 1
        # Learning and callbacks may add parameters at any time, but a search is too slow for every iteration.
        is_due = (trainer.step - self._searched_at) * _SEARCHES_A_RUN >= trainer.settings.steps
        if is_due or self._iterations.bit_count() == 1:
            self._searched_at = trainer.step
            self.search()

    def on_end(self, trainer: Trainer) -> None:
        self._stack.close()
        if trainer.status == "finished":
            self._warn_of_waiting([parameter for parameter, suspect in self._suspects.items() if suspect.waited])

    def in_no_optimizer(self) -> list[Tensor]:
        """The parameters that the user's code has given to no optimizer. They include the extra networks."""
        held = in_optimizers([self._algorithm, *self._callbacks]) | {*self._algorithm.parameters_outside_optimizers()}
        return [parameter for parameter in self._trainable() if parameter not in held]

    @contextmanager
    def observing(self) -> Iterator[None]:
        self.search()
        outer = loss_observer.get()
        loss_observer.set(self._observe)
        try:
            yield
        finally:
            loss_observer.set(outer)

    @contextmanager
    def rehearsing_for(self, real: Algorithm[Any]) -> Iterator[None]:
        """Observe a copy of `real` as it learns. An extra network that its own code changes is left to that code."""
        rehearsed, extra = self._algorithm._extra_networks, real._extra_networks
        with self.observing(), ExitStack() as stack:
            changed = stack.enter_context(rehearsed.held_still()) if rehearsed else []
            yield
        if extra:
            extra.release([parameter for path, parameter in extra.parameters.items() if path in changed])
        self.review(warns=False)  # The run itself will.

    def review(self, warns: bool = True) -> None:
        """Of the watched parameters that have had gradients, clear those that have moved, and report the rest."""
        stuck = []
        for parameter, suspect in list(self._suspects.items()):
            if suspect.used_with is None and parameter.grad is None:
                continue
            if parameter.requires_grad and torch.equal(parameter, suspect.value):
                stuck.append(parameter)
                suspect.waited += 1
            else:
                self._clear([parameter])
        if not stuck:
            return
        outside = set(self.in_no_optimizer())
        self._deal_with([parameter for parameter in stuck if parameter in outside], warns)
        self._warn_of_waiting([p for p, suspect in self._suspects.items() if suspect.waited >= _PATIENCE])

    def _trainable(self) -> dict[Tensor, str]:
        parts = parts_of([self._algorithm]).items()
        return {part: path for path, part in parts if isinstance(part, Tensor) and takes_gradients(part)}

    def search(self) -> None:
        """Start watching the trainable parameters that are new."""
        self._cleared.update(self._algorithm.parameters_outside_optimizers())
        if extra := self._algorithm._extra_networks:  # A callback, or learning, may have made an optimizer for one.
            extra.release(in_optimizers([self._algorithm, *self._callbacks]))
        trainable = self._trainable()
        if new := [p for p in trainable if p not in self._cleared and p not in self._suspects]:
            for parameter in new:
                self._suspects[parameter] = _Suspect(trainable[parameter], parameter.detach().clone())
            for parameter in set(new).intersection(self.in_no_optimizer()):
                self._suspects[parameter].is_copy = is_copy([parameter], trainable)

    def _observe(self, loss: Tensor, inputs: Sequence[Tensor]) -> None:
        if self._suspects:
            used = self._suspects.keys() & _leaves(loss)
            self._clear(list(used.intersection(inputs)))
            for parameter in used.difference(inputs):
                self._suspects[parameter].used_with = self._suspects[parameter].used_with or inputs

    def _clear(self, parameters: list[Tensor]) -> None:
        self._cleared.update(parameters)
        for parameter in parameters:
            del self._suspects[parameter]

    def _deal_with(self, parameters: list[Tensor], warns: bool) -> None:
        by_owner: dict[str, list[Tensor]] = {}
        for parameter in parameters:
            by_owner.setdefault(self._owner(parameter), []).append(parameter)
        problems = []
        for owner, own in by_owner.items():
            problem = (
                f"{type(self._algorithm).__name__}: a loss depends on {owner}, but it is in no optimizer, so it never "
                f"trains. To train it, {self._way_to_train(owner, own)}. To keep it fixed, call "
                f"{owner}.requires_grad_(False)."
            )
            if self._refuses and not (FIXED_BY_NAME.search(owner) or any(self._suspects[p].is_copy for p in own)):
                problems.append(problem)
            elif warns:
                log.warning("%s", problem)
        self._clear(parameters)
        if problems:
            raise Refusal("\n".join(problems))

    def _owner(self, parameter: Tensor) -> str:
        """The path of the largest module around a parameter in which nothing trains, or else its own."""
        outside = set(self.in_no_optimizer())
        for path, part in parts_of([self._algorithm]).items():
            trainable = {p for p in part.parameters() if p.requires_grad} if isinstance(part, nn.Module) else set()
            if parameter in trainable and trainable <= outside:
                return path
        return self._suspects[parameter].path

    def _way_to_train(self, owner: str, parameters: list[Tensor]) -> str:
        if has_replaced_a_network(self._algorithm) and self._refuses:
            hooks = " or ".join(hook for hook in ("make_policy", "make_critic") if hasattr(self._algorithm, hook))
            if hooks:
                return f"replace a network in {hooks}, which runs before the optimizer is made"
        suspect = self._suspects[parameters[0]]
        added = f"[{owner}]" if owner == suspect.path else f"{owner}.parameters()"
        stepped = next(iter(suspect.used_with or ()), None)
        for path, part in parts_of([self._algorithm]).items():
            if isinstance(part, Optimizer):
                for role, rule in part.rules.items():
                    if stepped in set(rule.parameters):
                        return f'add {path}.add({added}, "{role}") to the constructor'
            elif isinstance(part, list) and part is suspect.used_with:
                return f"add {path} += {added} to the constructor"
        return f"give {added} to an optimizer"

    def _warn_of_waiting(self, parameters: list[Tensor]) -> None:
        if parameters:
            log.warning(
                "A loss depends on %s, which its optimizer has not moved. self.minimize(optimizer, terms) steps only "
                "that optimizer's parameters, and leaves no .grad for another.",
                ", ".join(self._suspects[parameter].path for parameter in parameters),
            )
            self._clear(parameters)


def _leaves(loss: Tensor) -> set[Tensor]:
    """The tensors that a loss would give gradients to."""
    leaves, seen, waiting = set(), set(), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]
            if hasattr(node, "variable"):
                leaves.add(node.variable)
    return leaves
