"""Makes a network of the user's train just by being an attribute of the algorithm."""

from typing import TYPE_CHECKING, Any

from torch import nn

from rlrun.algorithms.attributes import (
    in_optimizers,
    left_to_train,
    move_networks,
    networks_of,
    parameters_of,
    parts_of,
)
from rlrun.errors import Refusal
from rlrun.optim.extra_networks import ExtraNetworks
from rlrun.optim.optimizer import Optimizer

if TYPE_CHECKING:
    from rlrun.algorithms.base import Algorithm


def adopt_networks(algorithm: "Algorithm[Any]") -> ExtraNetworks | None:
    """Move the networks that are in no optimizer to the run's device, and have its optimizers train them too."""
    networks = networks_of(algorithm)
    held = in_optimizers([algorithm]) | {*algorithm.parameters_outside_optimizers()}
    move_networks(networks.values(), algorithm.device, staying=held)
    optimizers = [part for part in parts_of([algorithm]).values() if isinstance(part, Optimizer)]
    if not optimizers or has_replaced_a_network(algorithm) or not (extra := left_to_train(networks, held)):
        return None
    for path, parameter in extra.items():
        if nn.parameter.is_lazy(parameter):
            raise Refusal(f"{type(algorithm).__name__}: {path} has no shape yet. Use a layer that is not lazy.")
    adopted = ExtraNetworks(extra, algorithm.context.optimizer)
    for optimizer in optimizers:
        optimizer.extra_networks = adopted
    return adopted


def has_replaced_a_network(algorithm: "Algorithm[Any]") -> bool:
    """Whether a network was put in the place of one that is trained.

    It must not pass for an extra one: it would lack its role's settings, and a target network would follow the old one.
    """
    present = {parameter for network in networks_of(algorithm).values() for parameter in parameters_of(network)}
    optimizer = getattr(algorithm, "optimizer", None)
    trained = optimizer.first_parameters if isinstance(optimizer, Optimizer) else []
    return not present.issuperset([*trained, *algorithm.parameters_outside_optimizers()])
