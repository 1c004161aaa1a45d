"""SimBa, a residual network for vector observations (Lee et al. 2025, arXiv 2410.09754).

The paper's standardisation of observations is `env.normalize_obs`, which `model=simba` turns on. Its blocks all have
one width; here they may differ, and a linear layer then leads from each width to the next.
"""

from torch import Tensor, nn

from rlrun.models.inputs import Inputs
from rlrun.models.layers import ACTIVATIONS, EnsembleLayerNorm, EnsembleLinear, linear
from rlrun.models.mlp import MLP
from rlrun.settings.model import ModelSettings

EXPANSION = 4  # how many times wider a block is inside


class Simba(MLP):
    """A linear embedding, a `FeedForwardBlock` for each entry of `hidden`, and a last layer norm."""

    def __init__(self, inputs: Inputs, settings: ModelSettings, members: int | None = None) -> None:
        super().__init__(inputs, settings.replacing("hidden", []), members)
        for width in map(int, settings.hidden):
            if not self.layers or width != self.features:
                self.layers.append(linear(self.features, width, settings.init, gain=1.0, members=members))
            self.layers.append(FeedForwardBlock(width, settings, members))
            self.features = width
        if self.layers:
            self.layers.append(_norm(self.features, settings, members))


class FeedForwardBlock(nn.Module):
    """x + W2 relu(W1 LayerNorm(x)), on [N, width] or an ensemble's [K, N, width]."""

    def __init__(self, width: int, settings: ModelSettings, members: int | None) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _norm(width, settings, members),
            _block_layer(width, EXPANSION * width, settings.init, members),
            ACTIVATIONS[settings.activation](),
            _block_layer(EXPANSION * width, width, settings.init, members),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def _norm(width: int, settings: ModelSettings, members: int | None) -> nn.Module:
    if not settings.layer_norm:
        return nn.Identity()
    return nn.LayerNorm(width) if members is None else EnsembleLayerNorm(width, members)


def _block_layer(inputs: int, outputs: int, init: str, members: int | None) -> nn.Module:
    """Where the other layers are orthogonal, those inside a block are He-normal."""
    layers = [nn.Linear(inputs, outputs) for _ in range(members or 1)]
    for layer in layers if init == "orthogonal" else ():
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
    return layers[0] if members is None else EnsembleLinear(layers)
