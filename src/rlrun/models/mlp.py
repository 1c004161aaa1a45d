"""The multi-layer perceptron."""

import math

import torch
from torch import Tensor

from rlrun.interfaces import Torso
from rlrun.models.inputs import Inputs
from rlrun.models.layers import dense_layers
from rlrun.rollout import Obs
from rlrun.settings.model import ModelSettings
from rlrun.spaces import VECTOR


class MLP(Torso):
    """Dense layers on the vector, and on any image flattened. With `members`, features are [K, N, features]."""

    def __init__(self, inputs: Inputs, settings: ModelSettings, members: int | None = None) -> None:
        super().__init__()
        self.inputs = inputs
        widths = [inputs.vector_size + sum(map(math.prod, inputs.images.values())), *map(int, settings.hidden)]
        self.layers = dense_layers(widths, settings, members)
        self.features = widths[-1]

    def forward(self, obs: Obs) -> Tensor:
        parts = [obs[key].flatten(1).float() * scale for key, scale in self.inputs.pixel_scales.items()]
        if self.inputs.vector_size:
            parts.append(obs[VECTOR])
        return self.layers(parts[0] if len(parts) == 1 else torch.cat(parts, -1))
