"""Tells the user which networks a run has, and which of them `init_from` has loaded."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from rlrun.algorithms.attributes import Network, members_of, networks_of, parameters_of
from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.errors import Refusal
from rlrun.interfaces import Learner, Policy, State
from rlrun.models.layers import EnsembleLinear
from rlrun.models.precision import has_native_bfloat16, uses_bfloat16
from rlrun.models.q_networks import Target
from rlrun.settings.run import RunSettings
from rlrun.system.notices import notice

_MOST_LAYERS_SHOWN = 8


def describe_networks(learner: Learner) -> list[str]:
    """A heading, then a line for each network with its number of parameters and its layers."""
    rows, seen = [], set[Tensor]()
    for name, network in _networks(learner).items():
        for path, part in _parts(name, network):
            if new := [p for p in parameters_of(part) if p not in seen and not nn.parameter.is_lazy(p)]:
                seen.update(new)
                rows.append((path, f"{sum(p.numel() for p in new):,}", _contents(part)))
    left, middle = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    trainable = sum(parameter.numel() for parameter in seen if parameter.requires_grad)
    lines = (f"  {path:<{left}}  {count:>{middle}}  {contents}".rstrip() for path, count, contents in rows)
    return [f"Networks, with {trainable:,} trainable parameters:", *lines]


def describe_loading(learner: Learner, source: State) -> str:
    """Which networks and normalisers now equal those in another run's state, and which do not."""
    loaded, fresh = list[str](), list[str]()
    keys = unwrapped(learner)._renamed()
    for name, network in _networks(learner).items():
        own = {"": network} if isinstance(network, Tensor) else network.state_dict()
        own = {key: tensor for key, tensor in own.items() if key != "running_sum"}  # of this run's own envs
        if own and not isinstance(network, Target):
            theirs = source.get(keys.get(name, name))
            theirs = theirs if isinstance(theirs, dict) else {"": theirs}
            (loaded if all(_equal(own[key], theirs.get(key)) for key in own) else fresh).append(name)
        if name == "policy" and name in loaded and any("normalizer.moments" in key for key in own):
            loaded.append("the observation normaliser")
    return f"loaded {', '.join(loaded) or 'nothing'}" + (f"; not loaded: {', '.join(fresh)}" if fresh else "")


def _networks(learner: Learner) -> dict[str, Network]:
    """By attribute name, the policy first. Behind a frozen encoder, the policy holds that encoder."""
    others = {name: part for name, part in networks_of(unwrapped(learner)).items() if name != "policy"}
    return {"policy": learner.policy, **others}


def _parts(path: str, network: Network) -> Iterator[tuple[str, Network]]:
    """A policy is shown as its torsos and heads, and any other network whole."""
    if isinstance(network, Policy):
        for name, part in members_of(network).items():
            yield from _parts(f"{path}.{name}", part)
    else:
        yield path, network


def _contents(network: Network) -> str:
    if isinstance(network, Target):
        return "a target network"
    layers = [] if isinstance(network, Tensor) else list(filter(None, map(_layer, network.modules())))
    if len(layers) > _MOST_LAYERS_SHOWN:
        layers[_MOST_LAYERS_SHOWN - 2 : -1] = ["..."]
    is_fixed = not any(parameter.requires_grad for parameter in parameters_of(network))
    return ", ".join(layers) + " (fixed)" * is_fixed


def _layer(module: nn.Module) -> str | None:
    """A layer's inputs and outputs, or only its class. None for a module that has no parameters of its own."""
    if isinstance(module, nn.Linear):
        return f"{module.in_features}>{module.out_features}"
    if isinstance(module, EnsembleLinear):
        return "{}x({}>{})".format(*module.weight.shape)
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        return f"conv {module.in_channels}>{module.out_channels}"
    return type(module).__name__ if next(module.parameters(recurse=False), None) is not None else None


def _equal(own: object, theirs: object) -> bool:
    if isinstance(own, Tensor) and isinstance(theirs, Tensor):
        return torch.equal(own.cpu(), theirs.to("cpu", own.dtype))
    return not isinstance(own, Tensor)  # A module's extra state cannot be compared.


def check_precision(settings: RunSettings, algorithm: Learner) -> None:
    """Refuse `precision=bf16` where it would do nothing, and say so where it will be slow."""
    if settings.precision == "float32":
        return
    if not any(uses_bfloat16(part) for part in vars(algorithm).values() if isinstance(part, nn.Module)):
        raise Refusal(f"precision=bf16 applies to the torsos of `model`, and algo={settings.algo.name} builds none.")
    if not has_native_bfloat16(algorithm.device):
        hardware = "processor" if settings.device == "cpu" else "GPU"
        notice(f"Warning: this {hardware} only emulates precision=bf16, so float32 would be faster.", warning=True)
