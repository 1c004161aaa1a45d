"""`precision=bf16`: a torso computes in bfloat16, from float32 weights, and hands on float32 features.

So the heads, the losses and the optimizer are as exact as ever, and a checkpoint has the same form.
"""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from rlrun.interfaces import Torso

M = TypeVar("M", bound=nn.Module)


class _Autocast:
    """One method of a torso. Unlike a closure, it follows its torso into a deep copy."""

    def __init__(self, torso: Torso, method: str) -> None:
        self.torso, self.method = torso, method

    def __call__(self, obs: dict[str, Tensor], *others: Any, **named: Any) -> Any:
        # The cache of cast weights would outlive an update of them.
        with torch.autocast(next(iter(obs.values())).device.type, torch.bfloat16, cache_enabled=False):
            result = getattr(type(self.torso), self.method)(self.torso, obs, *others, **named)
        if isinstance(result, Tensor):
            return result.float()
        return tuple(part if part is None else part.float() for part in result)


def in_bfloat16(torso: Torso) -> Torso:
    """Make a torso compute in bfloat16, in place."""
    vars(torso).update({method: _Autocast(torso, method) for method in ("forward", "step", "unroll")})
    return torso


def in_float32(network: M) -> M:
    """Undo `in_bfloat16` throughout a network, in place."""
    for module in network.modules():
        for method in [name for name, value in vars(module).items() if isinstance(value, _Autocast)]:
            delattr(module, method)
    return network


def uses_bfloat16(network: nn.Module) -> bool:
    """Whether any part of a network has been through `in_bfloat16`."""
    return any(isinstance(vars(module).get("forward"), _Autocast) for module in network.modules())


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16 itself. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
