"""Finds the networks and optimizers among an algorithm's attributes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from rlrun.optim.optimizer import Optimizer

FIXED_BY_NAME = re.compile(r"target|teacher|frozen|fixed")

_LONGEST_SEARCHED = 1000  # A longer list holds data.
MODULE_INTERNALS = set(vars(nn.Module()))

Network = nn.Module | Tensor  # A lone tensor that takes gradients counts as one.


def networks_of(algorithm: object) -> dict[str, Network]:
    """The attributes that are modules or parameters, by name, in the order in which they were set."""
    return {
        name: part
        for name, part in vars(algorithm).items()
        if isinstance(part, nn.Module | nn.Parameter) or (isinstance(part, Tensor) and takes_gradients(part))
    }


def parameters_of(network: Network) -> list[Tensor]:
    """All of a network's parameters, frozen or not."""
    return [network] if isinstance(network, Tensor) else list(network.parameters())


def members_of(module: nn.Module) -> dict[str, Network]:
    """A module's own parameters and then its children, by name."""
    return {**dict(module.named_parameters(recurse=False)), **dict(module.named_children())}


def takes_gradients(tensor: Tensor) -> bool:
    """Whether an optimizer could train this tensor."""
    return tensor.requires_grad and tensor.is_leaf


def in_optimizers(owners: Sequence[object]) -> set[Tensor]:
    """The parameters of every optimizer that these objects hold, be it rlrun's or PyTorch's."""
    held: set[Tensor] = set()
    for part in parts_of(owners).values():
        if isinstance(part, Optimizer):
            held.update(part.parameters())
        elif isinstance(part, torch.optim.Optimizer):
            held.update(parameter for group in part.param_groups for parameter in group["params"])
    return held


def move_networks(networks: Iterable[Network], device: torch.device, staying: set[Tensor]) -> None:
    """Move networks to `device` in place, so that whatever refers to them still does. Some parameters stay."""
    for network in networks:
        if isinstance(network, nn.Module):
            if staying.isdisjoint(network.parameters()):
                network.to(device)
            else:
                move_networks([*network.parameters(recurse=False), *network.children()], device, staying)
        elif network not in staying and network.device.type != device.type:
            moved = network.detach().to(device)
            like = nn.Parameter(moved) if isinstance(network, nn.Parameter) else moved
            torch.utils.swap_tensors(network, like.requires_grad_(network.requires_grad))


def left_to_train(networks: Mapping[str, Network], held: set[Tensor]) -> dict[str, Tensor]:
    """The parameters, by path, that are not among `held` and that nothing marks as fixed.

    A module is fixed if it is in eval mode, or is a copy of an earlier one, as a target network is. So is whatever
    has a name such as `target`.
    """
    found: dict[str, Tensor] = {}
    earlier = dict.fromkeys(held)  # an ordered set

    def visit(path: str, network: Network) -> None:
        own = [parameter for parameter in parameters_of(network) if parameter not in earlier]
        if FIXED_BY_NAME.search(path) or not any(map(takes_gradients, own)):
            return
        if not getattr(network, "training", True) or is_copy(own, earlier):
            return
        if isinstance(network, Tensor):
            found[path] = network
        else:
            for name, part in members_of(network).items():
                visit(f"{path}.{name}", part)
        earlier.update(dict.fromkeys(own))

    for name, network in networks.items():
        visit(f"self.{name}", network)
    return found


def is_copy(parameters: Sequence[Tensor], others: Iterable[Tensor]) -> bool:
    """Whether each parameter equals another. Constant ones, such as biases that start at zero, are equal by chance."""
    varied = [p for p in parameters if _has_values(p) and (p != p.flatten()[:1]).any()]
    others = [other for other in others if _has_values(other)]
    return bool(varied) and all(
        any(other is not p and other.device == p.device and torch.equal(other, p) for other in others) for p in varied
    )


def _has_values(parameter: Tensor) -> bool:
    return not (nn.parameter.is_lazy(parameter) or parameter.is_meta)


def parts_of(roots: Sequence[object]) -> dict[str, object]:
    """All that the roots hold, by path, outer parts first: through modules, containers, and the user's own objects."""
    parts: dict[str, object] = {}
    waiting = [(f"self{number or ''}", root) for number, root in enumerate(roots)]
    seen = {id(root) for root in roots}
    for position, (path, part) in enumerate(waiting):
        parts[path] = part
        for step, child in _children(part, is_root=position < len(roots)):
            if id(child) not in seen and not isinstance(child, int | float | str | None):
                seen.add(id(child))
                waiting.append((path + step, child))
    return parts


def _children(part: object, is_root: bool) -> Iterator[tuple[str, object]]:
    if isinstance(part, dict | list | tuple):
        if len(part) <= _LONGEST_SEARCHED:
            items = part.items() if isinstance(part, dict) else enumerate(part)
            yield from ((f"[{key!r}]", child) for key, child in items)
    elif isinstance(part, nn.Module):
        named = {name: child for name, child in vars(part).items() if name not in MODULE_INTERNALS}
        named |= members_of(part)
        yield from ((f"[{name}]" if name.isdigit() else f".{name}", child) for name, child in named.items())
    elif is_root or type(part).__module__.partition(".")[0] not in ("rlrun", "torch", "builtins", "logging"):
        yield from ((f".{name}", child) for name, child in getattr(part, "__dict__", {}).items())
