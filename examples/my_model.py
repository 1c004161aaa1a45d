"""A torso of residual blocks. Each algorithm puts its own heads on it.

rlrun algo=ppo model._target_=my_model.Residual model.blocks=3
"""

from pydantic import PositiveInt
from torch import nn

import rlrun


class Residual(rlrun.Torso):
    compilable = True

    class Settings(rlrun.ModelSettings):
        blocks: PositiveInt = 2
        width: PositiveInt = 64

    def __init__(self, inputs, settings):
        super().__init__()
        self.features = width = settings.width
        self.stem = nn.Linear(inputs.vector_size, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU()) for _ in range(settings.blocks)
        )

    def forward(self, obs):
        features = self.stem(obs["vector"])
        for block in self.blocks:
            features = features + block(features)
        return features
