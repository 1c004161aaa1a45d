"""Trains the networks that a user's algorithm holds as attributes, and has given to no optimizer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from rlrun.interfaces import State
from rlrun.optim.gradients import differentiate_if_used

if TYPE_CHECKING:
    from rlrun.optim.optimizer import Optimizer

ExtraGradients = dict[str, Tensor]  # by the parameter's path, for those that a loss depends on


class ExtraNetworks:
    """Each of these parameters takes a step whenever a loss that depends on it is minimised, and at no other time.

    So each is a role of its own in one more optimizer, under its path, such as `self.predictor.weight`.
    """

    def __init__(
        self, parameters: Mapping[str, Tensor], make_optimizer: Callable[[Mapping[str, Iterable[Tensor]]], "Optimizer"]
    ) -> None:
        self.parameters = dict(parameters)
        self.optimizer = make_optimizer({path: [parameter] for path, parameter in parameters.items()})
        self.learning = True

    def differentiate(
        self, loss: Tensor, others: Sequence[Tensor] = (), retain_graph: bool = False
    ) -> tuple[tuple[Tensor, ...], ExtraGradients]:
        """In one backward pass, the gradients of `others`, with zeros for any that is not used, and of these."""
        found = differentiate_if_used(loss, [*others, *self.parameters.values()], retain_graph)
        theirs = (torch.zeros_like(p) if slope is None else slope for p, slope in zip(others, found, strict=False))
        own = zip(self.parameters, found[len(others) :], strict=True)
        return tuple(theirs), {path: gradient for path, gradient in own if gradient is not None}

    def apply(self, gradients: ExtraGradients) -> None:
        """Take one step. These gradients are clipped by their own norm, so that they do not shrink the policy's."""
        if gradients and self.learning:
            self.optimizer.apply(list(gradients.values()), list(gradients))

    def release(self, parameters: Iterable[Tensor]) -> None:
        """Leave these parameters to something else that trains them."""
        released = set(parameters)
        for path in [path for path, parameter in self.parameters.items() if parameter in released]:
            del self.parameters[path], self.optimizer.rules[path]

    @contextmanager
    def held_still(self) -> Iterator[list[str]]:
        """Take no steps. The list then holds the paths of the parameters that something else has changed."""
        before = {path: (parameter, parameter.detach().clone()) for path, parameter in self.parameters.items()}
        changed: list[str] = []
        self.learning = False
        yield changed
        self.learning = True
        changed += [path for path, (parameter, value) in before.items() if not torch.equal(parameter, value)]

    def saved(self) -> State:
        """What a checkpoint holds. The weights are not in it: they are saved with their attributes."""
        return {"learning": self.learning, "optimizer": self.optimizer.state_dict()}

    def restore(self, saved: State) -> None:
        """The inverse of `saved`. A parameter that was not trained then starts afresh."""
        self.learning = saved["learning"]
        fresh = self.optimizer.state_dict()
        self.optimizer.load_state_dict({path: saved["optimizer"].get(path, state) for path, state in fresh.items()})
