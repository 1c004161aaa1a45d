"""The update rules, with the arithmetic of `torch.optim`.

They are written out because a compiled step must see them as tensor operations: `torch.optim` keeps its step
count and rate in Python, and importing its machinery adds seconds to every start.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from rlrun.settings.optimizer import AdamSettings, OptimizerSettings, RMSpropSettings, SGDSettings

S = TypeVar("S", bound=OptimizerSettings)


class Rule(ABC, Generic[S]):
    """The base class of update rules. One holds the parameters of one role, and its state for them."""

    def __init__(self, settings: S, parameters: list[Tensor], lr: Tensor) -> None:
        self.settings = settings
        self.parameters = parameters
        self.lr = lr
        self.state = self.initial_state()

    @abstractmethod
    def initial_state(self) -> dict[str, list[Tensor]]:
        """Return the state before the first step: lists of tensors, by name."""

    @abstractmethod
    def step(self, gradients: Iterable[Tensor]) -> None:
        """Change the parameters and the state in place, given a gradient for each parameter."""

    def filled(self, value: float) -> list[Tensor]:
        """Return a tensor of `value` in the shape of each parameter."""
        return [torch.full_like(parameter, value) for parameter in self.parameters]

    def decayed(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        """The gradient with the L2 penalty's added."""
        decay = self.settings.weight_decay
        return gradient + decay * parameter if decay else gradient


class Adam(Rule[AdamSettings]):
    """Adam (Kingma and Ba 2015): p <- p - lr m / (sqrt(v) + eps), with bias-corrected moments m and v."""

    def initial_state(self) -> dict[str, list[Tensor]]:
        count = torch.zeros_like(self.lr, dtype=torch.float64)
        return {"count": [count], "mean": self.filled(0), "square": self.filled(0)}

    def step(self, gradients: Iterable[Tensor]) -> None:
        beta1, beta2, eps = self.settings.beta1, self.settings.beta2, self.settings.eps
        count = self.state["count"][0].add_(1)
        step_size = (self.lr / (1 - beta1**count)).float()
        unbias = (1 - beta2**count).rsqrt().float()
        moments = zip(self.state["mean"], self.state["square"], strict=True)
        for parameter, gradient, (mean, square) in zip(self.parameters, gradients, moments, strict=True):
            gradient = self.decayed(parameter, gradient)
            mean.lerp_(gradient, 1 - beta1)
            square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
            parameter.sub_(step_size * mean / (square.sqrt() * unbias + eps))


class AdamW(Adam):
    """AdamW (Loshchilov and Hutter 2019): Adam whose weight decay shrinks the weights directly."""

    def decayed(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        parameter.mul_(1 - self.lr * self.settings.weight_decay)
        return gradient


class RAdam(Adam):
    """Rectified Adam (Liu et al. 2020): Adam's step, shrunk while v is uncertain. The first few are just lr m."""

    def step(self, gradients: Iterable[Tensor]) -> None:
        beta1, beta2, eps = self.settings.beta1, self.settings.beta2, self.settings.eps
        count = self.state["count"][0].add_(1)
        step_size = (self.lr / (1 - beta1**count)).float()
        most = 2 / (1 - beta2) - 1  # rho, the number of samples that v is worth, tends to this
        rho = most - 2 * count * beta2**count / (1 - beta2**count)
        rectifier = ((rho - 4) * (rho - 2) * most / ((most - 4) * (most - 2) * rho)).sqrt()
        scale, is_adaptive = (rectifier * (1 - beta2**count).sqrt()).float(), rho > 5
        moments = zip(self.state["mean"], self.state["square"], strict=True)
        for parameter, gradient, (mean, square) in zip(self.parameters, gradients, moments, strict=True):
            gradient = self.decayed(parameter, gradient)
            mean.lerp_(gradient, 1 - beta1)
            square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
            parameter.sub_(step_size * mean * torch.where(is_adaptive, scale / (square.sqrt() + eps), 1.0))


class RMSprop(Rule[RMSpropSettings]):
    """RMSprop (Tieleman and Hinton 2012): p <- p - lr g / (sqrt(v) + eps), where v is a running mean of g^2.

    TensorFlow's form starts v at 1 and adds eps under the root.
    """

    def initial_state(self) -> dict[str, list[Tensor]]:
        return {
            "square": self.filled(1 if self.settings.tensorflow_style else 0),
            "mean": self.filled(0) if self.settings.centered else [],
            "velocity": self.filled(0) if self.settings.momentum else [],
        }

    def step(self, gradients: Iterable[Tensor]) -> None:
        alpha, eps, momentum = self.settings.alpha, self.settings.eps, self.settings.momentum
        for i, (parameter, gradient) in enumerate(zip(self.parameters, gradients, strict=True)):
            gradient = self.decayed(parameter, gradient)
            variance = self.state["square"][i].mul_(alpha).addcmul_(gradient, gradient, value=1 - alpha)
            if self.settings.centered:
                variance = (variance - self.state["mean"][i].lerp_(gradient, 1 - alpha).square()).clamp(min=0)
            scale = (variance + eps).sqrt() if self.settings.tensorflow_style else variance.sqrt() + eps
            direction = gradient / scale
            if momentum:
                direction = self.state["velocity"][i].mul_(momentum).add_(direction)
            parameter.sub_(self.lr * direction)


class SGD(Rule[SGDSettings]):
    """Stochastic gradient descent: p <- p - lr u, where u <- momentum u + g."""

    def initial_state(self) -> dict[str, list[Tensor]]:
        return {"velocity": self.filled(0) if self.settings.momentum else []}

    def step(self, gradients: Iterable[Tensor]) -> None:
        for i, (parameter, gradient) in enumerate(zip(self.parameters, gradients, strict=True)):
            direction = self.decayed(parameter, gradient)
            if self.settings.momentum:
                direction = self.state["velocity"][i].mul_(self.settings.momentum).add_(direction)
            parameter.sub_(self.lr * direction)
