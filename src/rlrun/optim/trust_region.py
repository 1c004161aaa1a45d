"""The natural gradient by conjugate gradients, and a line search along it. Vectors are all parameters, flat."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from rlrun.optim.gradients import differentiate

Product = Callable[[Tensor], Tensor]  # from v to F v

_SOLVED = 1e-10  # the squared residual, as a share of the first, at which more steps only add rounding


def flatten(tensors: Iterable[Tensor]) -> Tensor:
    """Join tensors into one vector."""
    return torch.cat([tensor.flatten() for tensor in tensors])


@torch.no_grad()
def assign(parameters: Sequence[Tensor], vector: Tensor) -> None:
    """The inverse of `flatten`. In place, because compiled steps hold the parameters' addresses."""
    for parameter, values in zip(parameters, vector.split([p.numel() for p in parameters]), strict=True):
        parameter.copy_(values.view(parameter.shape))


def flat_gradient(scalar: Tensor, parameters: Sequence[Tensor], create_graph: bool = False) -> Tensor:
    """Return d scalar / d parameters as one vector, keeping the graph for further gradients."""
    return flatten(differentiate(scalar, parameters, retain_graph=True, create_graph=create_graph))


def fisher_product(kl: Tensor, parameters: Sequence[Tensor], damping: float) -> Product:
    """Products with F + damping I. F is the Hessian of `kl`, the policy's mean KL from a detached copy of itself."""
    slope = flat_gradient(kl, parameters, create_graph=True)
    return lambda vector: flat_gradient(slope @ vector, parameters) + damping * vector


def conjugate_gradient(product: Product, target: Tensor, steps: int) -> Tensor:
    """An approximate x with F x = target."""
    solution, residual, direction = torch.zeros_like(target), target, target
    error = first_error = target @ target
    for _ in range(steps):
        image = product(direction)
        if (curvature := direction @ image) <= 0:
            break
        solution = solution + error / curvature * direction
        residual = residual - error / curvature * image
        error, previous_error = residual @ residual, error
        if error <= _SOLVED * first_error:
            break
        direction = residual + error / previous_error * direction
    return solution


def natural_step(product: Product, gradient: Tensor, max_kl: float, cg_steps: int) -> Tensor:
    """The step s along F^-1 g whose predicted KL, s' F s / 2, is `max_kl`. Zero if there is no gradient."""
    direction = conjugate_gradient(product, gradient, cg_steps)
    curvature = direction @ product(direction)
    return direction * (2 * max_kl / curvature).sqrt() if curvature > 0 else torch.zeros_like(gradient)


def line_search(
    parameters: Sequence[Tensor], step: Tensor, fractions: Iterable[float], acceptable: Callable[[float], bool]
) -> float:
    """Move by the first acceptable fraction of `step`, and return it. With none, restore the parameters: 0."""
    start = flatten(parameters).detach()
    for fraction in fractions:
        assign(parameters, start + fraction * step)
        if acceptable(fraction):
            return fraction
    assign(parameters, start)
    return 0.0
