"""The one place where losses are differentiated."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

import torch
from torch import Tensor

# Shown each loss, and the tensors that it is about to be differentiated by.
loss_observer: ContextVar[Callable[[Tensor, Sequence[Tensor]], None] | None] = ContextVar("loss_observer", default=None)


def differentiate(
    loss: Tensor, inputs: Sequence[Tensor], retain_graph: bool = False, create_graph: bool = False
) -> tuple[Tensor, ...]:
    """d loss / d input for each of `inputs`: zeros for one that the loss does not use, or that has been frozen."""
    if not (trainable := _trainable(loss, inputs)):
        return tuple(map(torch.zeros_like, inputs))
    found = iter(torch.autograd.grad(loss, trainable, None, retain_graph, create_graph, materialize_grads=True))
    return tuple(next(found) if each.requires_grad else torch.zeros_like(each) for each in inputs)


def differentiate_if_used(loss: Tensor, inputs: Sequence[Tensor], retain_graph: bool = False) -> list[Tensor | None]:
    """Like `differentiate`, with None in the place of the zeros."""
    trainable = _trainable(loss, inputs)
    found = iter(torch.autograd.grad(loss, trainable, None, retain_graph, allow_unused=True) if trainable else ())
    return [next(found) if each.requires_grad else None for each in inputs]


def _trainable(loss: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
    if observe := loss_observer.get():
        observe(loss, inputs)
    return [each for each in inputs if each.requires_grad]
