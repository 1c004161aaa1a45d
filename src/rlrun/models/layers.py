"""Dense layers, alone or as an ensemble computed in one batched operation."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlrun.settings.model import ModelSettings

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}
HIDDEN_GAIN = math.sqrt(2)


def initialize(layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d, init: str, gain: float = HIDDEN_GAIN) -> None:
    """Make the weights orthogonal with this gain, or leave PyTorch's uniform ones."""
    if init == "orthogonal":
        nn.init.orthogonal_(layer.weight, gain)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


class EnsembleLinear(nn.Module):
    """`K` linear layers: [N, in] or [K, N, in] to [K, N, out]."""

    def __init__(self, members: list[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([member.weight.detach().T for member in members]))
        self.bias = nn.Parameter(torch.stack([member.bias.detach()[None] for member in members]))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs.expand(len(self.weight), -1, -1), self.weight)


class EnsembleLayerNorm(nn.Module):
    """Layer norm of [K, N, width], with a gain and a bias for each member."""

    def __init__(self, width: int, members: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(members, 1, width))
        self.bias = nn.Parameter(torch.zeros(members, 1, width))

    def forward(self, inputs: Tensor) -> Tensor:
        return F.layer_norm(inputs, inputs.shape[-1:]) * self.weight + self.bias


def linear(inputs: int, outputs: int, init: str, gain: float = HIDDEN_GAIN, members: int | None = None) -> nn.Module:
    """Build an initialised linear layer, or an `EnsembleLinear` of `members` of them."""
    if members is not None:
        return EnsembleLinear([linear(inputs, outputs, init, gain) for _ in range(members)])  # type: ignore[misc]
    layer = nn.Linear(inputs, outputs)
    initialize(layer, init, gain)
    return layer


def dense_layers(
    widths: list[int], settings: ModelSettings, members: int | None = None, batch_norm: bool = False
) -> nn.Sequential:
    """Activated layers from `widths[0]` inputs to `widths[-1]` features."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.append(linear(inputs, outputs, settings.init, members=members))
        if batch_norm:
            layers.append(nn.BatchNorm1d(outputs))
        if settings.layer_norm:
            layers.append(nn.LayerNorm(outputs) if members is None else EnsembleLayerNorm(outputs, members))
        layers.append(ACTIVATIONS[settings.activation]())
    return layers


def scale_gradient(values: Tensor, factor: float) -> Tensor:
    """The same values, through which `factor` times the gradient flows back."""
    return values.detach() + factor * (values - values.detach())
