"""Noisy linear layers with factorised Gaussian noise (Fortunato et al. 2018, arXiv 1706.10295)."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def factorised_noise(rng: np.random.Generator, count: int, size: int) -> np.ndarray:
    """Sample sign(e) sqrt|e| for standard normal e: [count, size], float32."""
    normal = rng.standard_normal((count, size), np.float32)
    return np.copysign(np.sqrt(np.abs(normal)), normal)


class NoisyLinear(nn.Linear):
    """A linear layer with the weights mu + sigma x outer(e_out, e_in) and the bias mu + sigma x e_out.

    It takes the means mu from `layer`, and starts each sigma at `std` / sqrt(inputs). All of a network's layers are
    given the same noise tensor, and this one reads its e_in and e_out from the columns that begin at `offset`.
    """

    def __init__(self, layer: nn.Linear, std: float, offset: int) -> None:
        super().__init__(layer.in_features, layer.out_features)
        self.weight, self.bias = layer.weight, layer.bias
        self.weight_sigma = nn.Parameter(torch.full_like(layer.weight, std / math.sqrt(self.in_features)))
        self.bias_sigma = nn.Parameter(torch.full_like(layer.bias, std / math.sqrt(self.in_features)))
        self.columns = slice(offset, offset + self.in_features + self.out_features)

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """Map [N, in] to [N, out], with a row of noise for each input, one row for all, or none."""
        mean = super().forward(inputs)
        if noise is None:
            return mean
        noise_in, noise_out = noise[:, self.columns].split([self.in_features, self.out_features], -1)
        return mean + noise_out * F.linear(inputs * noise_in, self.weight_sigma, self.bias_sigma)
