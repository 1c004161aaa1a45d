"""Dropout for critics (Hiraoka et al. 2022), with masks that are cheap to make."""

from functools import partial

import torch
from torch import Tensor, nn

from rlrun.interfaces import Torso
from rlrun.models.layers import EnsembleLinear

_INT32 = 2**31


def dropout(values: Tensor, rate: float) -> Tensor:
    """Zero each of the values [..., F] with probability `rate`, and scale up the rest so that the mean stays.

    A draw for each value would cost more than the layer that made it. So each row and each column draws a 32-bit
    key, and a value's uniform number is the wrapped product of its two (Dietzfelbinger et al. 1997). The keys come
    from torch's global generator, which checkpoints hold.
    """
    *leading, width = values.shape
    keys = torch.randint(-_INT32, _INT32, (values.numel() // width + width,), dtype=torch.int32, device=values.device)
    uniform = keys[width:].view(*leading, 1) * (keys[:width] | 1)  # An odd factor loses no bit.
    return torch.where(uniform < int((2 * rate - 1) * _INT32), 0, values * (1 / (1 - rate)))


def add_dropout(network: nn.Module, rate: float) -> int:
    """Put dropout right after each dense layer of a network's torsos, and count those layers.

    It stays on in evaluation mode, and so in a target network that is copied afterwards.
    """
    torsos = (part for part in network.modules() if isinstance(part, Torso))
    layers = {layer for torso in torsos for layer in torso.modules() if isinstance(layer, nn.Linear | EnsembleLinear)}
    for layer in layers:
        layer.register_forward_hook(partial(_drop_outputs, rate))  # A hook leaves the weights' saved names alone.
    return len(layers)


def _drop_outputs(rate: float, layer: nn.Module, inputs: object, outputs: Tensor) -> Tensor:
    return dropout(outputs, rate)
