"""One layer's block of the Fisher matrix, in a form that is cheap to estimate and to invert."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_IMAGES_AT_ONCE = 32  # The patches of a whole batch would take hundreds of megabytes.


class Block(ABC):
    """The part of a block-diagonal Fisher matrix F that belongs to some `parameters`."""

    parameters: list[Tensor]
    state: dict[str, Tensor]

    @abstractmethod
    def solve(self, gradients: Sequence[Tensor], damping: float) -> list[Tensor]:
        """(F + damping I)^-1 times the gradients of `parameters`."""

    def invert(self) -> None:  # noqa: B027
        """Bring `solve` up to date with the statistics, where that is costly."""


class KnownBlock(Block):
    """A parameter whose Fisher matrix is a known multiple of the identity."""

    def __init__(self, parameter: Tensor, fisher: float) -> None:
        self.parameters, self.state, self.fisher = [parameter], {}, fisher

    def solve(self, gradients: Sequence[Tensor], damping: float) -> list[Tensor]:
        return [gradients[0] / (self.fisher + damping)]


class LayerBlock(Block):
    """A block estimated from what passes through a layer."""

    def __init__(self, layer: nn.Linear | nn.Conv2d | nn.LayerNorm) -> None:
        self.layer = layer
        self.parameters = [parameter for parameter in (layer.weight, layer.bias) if parameter is not None]

    @abstractmethod
    def estimate(self, inputs: Tensor, slopes: Tensor) -> dict[str, Tensor]:
        """One batch's statistics, from the inputs and each sample's d log-likelihood / d outputs."""


class LayerNormBlock(LayerBlock):
    """The diagonal, for the gain and the bias of a layer norm."""

    def __init__(self, layer: nn.LayerNorm) -> None:
        super().__init__(layer)
        self.shape, self.eps = layer.normalized_shape, layer.eps
        self.state = {"diagonal": layer.weight.new_zeros(len(self.parameters), *self.shape)}

    def estimate(self, inputs: Tensor, slopes: Tensor) -> dict[str, Tensor]:
        gradients = [slopes * F.layer_norm(inputs, self.shape, eps=self.eps), slopes][: len(self.parameters)]
        return {"diagonal": torch.stack([each.square().reshape(-1, *self.shape).mean(0) for each in gradients])}

    def solve(self, gradients: Sequence[Tensor], damping: float) -> list[Tensor]:
        return [g / (diagonal + damping) for g, diagonal in zip(gradients, self.state["diagonal"], strict=True)]


class KroneckerBlock(LayerBlock):
    """F = S (x) A for a linear layer (Martens and Grosse 2015) or a convolution (Grosse and Martens 2016).

    A = E[a a'] is the second moment of the inputs, with a 1 appended for the bias, and S = E[s s'] that of the
    slopes. A convolution is a linear layer on each patch: A is a mean over the positions, and S a sum.
    """

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__(layer)
        weight = layer.weight
        self.state = {}
        for factor, size in (("A", weight[0].numel() + (layer.bias is not None)), ("S", len(weight))):
            self.state[factor] = weight.new_zeros(size, size)
            self.state[f"{factor}_vectors"] = weight.new_zeros(size, size)
            self.state[f"{factor}_values"] = weight.new_zeros(size)

    def estimate(self, inputs: Tensor, slopes: Tensor) -> dict[str, Tensor]:
        if isinstance(self.layer, nn.Conv2d):
            samples, s = len(slopes), slopes.movedim(1, -1).flatten(0, -2)
        else:
            s = slopes.reshape(-1, slopes.shape[-1])
            samples = len(s)
        moment = torch.zeros_like(self.state["A"])
        for a in self._rows(inputs):
            a = a if self.layer.bias is None else F.pad(a, (0, 1), value=1.0)
            moment = moment + a.T @ a
        return {"A": moment / len(s), "S": s.T @ s / samples}

    def _rows(self, inputs: Tensor) -> Iterator[Tensor]:
        """What the weights multiply, [rows, in], a part of the batch at a time."""
        if not isinstance(conv := self.layer, nn.Conv2d):
            yield inputs.reshape(-1, inputs.shape[-1])
            return
        assert not isinstance(conv.padding, str)
        for images in inputs.split(_IMAGES_AT_ONCE):
            # The first layer of a CNN is given raw pixels, and scales them itself.
            images = images * getattr(conv, "scale", 1.0)
            yield F.unfold(images, conv.kernel_size, conv.dilation, conv.padding, conv.stride).mT.flatten(0, 1)

    def invert(self) -> None:
        for factor in "AS":
            # Dead units make a factor singular, on which single precision can fail to converge. Statistics
            # that are not finite end the run once its loss is read.
            values, vectors = torch.linalg.eigh(self.state[factor].double().nan_to_num(0.0, 0.0, 0.0))
            self.state[f"{factor}_values"].copy_(values.clamp(min=0))
            self.state[f"{factor}_vectors"].copy_(vectors)

    def solve(self, gradients: Sequence[Tensor], damping: float) -> list[Tensor]:
        # In the factors' eigenvectors F is diagonal, so the product itself can be damped, not just each factor.
        left, right = self.state["S_vectors"], self.state["A_vectors"]
        curvature = self.state["S_values"][:, None] * self.state["A_values"] + damping
        columns = [gradient.reshape(len(gradient), -1) for gradient in gradients]
        natural = left @ (left.T @ torch.cat(columns, 1) @ right / curvature) @ right.T
        parts = natural.split([each.shape[1] for each in columns], 1)
        return [part.reshape(gradient.shape) for part, gradient in zip(parts, gradients, strict=True)]
