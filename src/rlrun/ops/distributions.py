"""Action distributions.

Unlike those of `torch.distributions` they hold no randomness: `sample` transforms noise that the caller took
from a seeded generator, and zero noise gives the mode. Leading dimensions, `...`, are the batch.
"""

import math
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from torch import Tensor
from torch.nn import functional as F

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
# Finite, so that 0 x log 0 stays 0 in entropies and gradients.
_FORBIDDEN = -1e9


def mask_actions(scores: Tensor, allowed: Tensor | None) -> Tensor:
    """Logits or action values [..., A] under which an action that is not allowed is never chosen."""
    return scores if allowed is None else torch.where(allowed, scores, _FORBIDDEN)


def pick(values: Tensor, action: Tensor) -> Tensor:
    """Each row's entry for its action. values: [..., A]; action: [...], or what broadcasts to that."""
    return values.gather(-1, action.expand(values.shape[:-1]).unsqueeze(-1)).squeeze(-1)


class Distribution(Protocol):
    """A policy's distribution over actions. `log_prob`, `entropy` and `kl` give one number for each state, [...]."""

    def sample(self, noise: Tensor) -> Tensor: ...
    def mode(self) -> Tensor: ...
    def log_prob(self, action: Tensor) -> Tensor: ...
    def entropy(self) -> Tensor: ...
    def detach(self) -> Self: ...

    def kl(self, other: Self) -> Tensor:
        """KL(self || other), [...]."""


@dataclass(frozen=True)
class Categorical:
    """A distribution over `A` discrete actions."""

    log_probs: Tensor  # [..., A]

    @classmethod
    def from_logits(cls, logits: Tensor) -> "Categorical":
        return cls(logits.log_softmax(-1))

    @property
    def probs(self) -> Tensor:
        return self.log_probs.exp()

    def sample(self, noise: Tensor) -> Tensor:
        """The Gumbel-max trick. noise: [..., A], standard Gumbel."""
        return (self.log_probs + noise).argmax(-1)

    def mode(self) -> Tensor:
        return self.log_probs.argmax(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        return pick(self.log_probs, action)

    def expectation(self, values: Tensor) -> Tensor:
        """The mean of per-action values [..., A] under this distribution."""
        return (self.probs * values).sum(-1)

    def entropy(self) -> Tensor:
        return -self.expectation(self.log_probs)

    def detach(self) -> "Categorical":
        return Categorical(self.log_probs.detach())

    def kl(self, other: "Categorical") -> Tensor:
        return self.expectation(self.log_probs - other.log_probs)


@dataclass(frozen=True)
class MultiCategorical:
    """A distribution over `K` independent discrete choices. An action is [..., K]."""

    parts: tuple[Categorical, ...]

    def sample(self, noise: Tensor) -> Tensor:
        shares = noise.split([part.log_probs.shape[-1] for part in self.parts], -1)
        return torch.stack([part.sample(share) for part, share in zip(self.parts, shares, strict=True)], -1)

    def mode(self) -> Tensor:
        return torch.stack([part.mode() for part in self.parts], -1)

    def log_prob(self, action: Tensor) -> Tensor:
        return torch.stack([part.log_prob(action[..., k]) for k, part in enumerate(self.parts)]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([part.entropy() for part in self.parts]).sum(0)

    def detach(self) -> "MultiCategorical":
        return MultiCategorical(tuple(part.detach() for part in self.parts))

    def kl(self, other: "MultiCategorical") -> Tensor:
        return torch.stack([p.kl(q) for p, q in zip(self.parts, other.parts, strict=True)]).sum(0)


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution that is independent across the `D` dimensions of an action."""

    mean: Tensor  # [..., D]
    log_std: Tensor  # [..., D], or [D] when it is the same in every state

    def sample(self, noise: Tensor) -> Tensor:
        """Return mean + std x noise, [..., D], for standard normal noise. Gradients flow through it."""
        return self.mean + self.log_std.exp() * noise

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, action: Tensor) -> Tensor:
        z = (action - self.mean) * (-self.log_std).exp()
        return (-0.5 * z.square() - self.log_std - _LOG_SQRT_2PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + _LOG_SQRT_2PI).sum(-1).expand(self.mean.shape[:-1])

    def detach(self) -> "Gaussian":
        # The deviation may be a parameter itself, which the next update overwrites.
        return Gaussian(self.mean.detach(), self.log_std.detach().clone())

    def kl(self, other: "Gaussian") -> Tensor:
        log_ratio = self.log_std - other.log_std
        z = (self.mean - other.mean) * (-other.log_std).exp()
        return (0.5 * ((2 * log_ratio).exp() + z.square() - 1) - log_ratio).sum(-1)

    def squashed_sample(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """tanh of a sample, [..., D], and the log-density of that, [...] (Haarnoja et al. 2018)."""
        u = self.sample(noise)
        # log(1 - tanh(u)^2), in a form that stays finite where tanh saturates.
        log_slope = 2 * (math.log(2) - u - F.softplus(-2 * u))
        return u.tanh(), (-0.5 * noise.square() - self.log_std - _LOG_SQRT_2PI - log_slope).sum(-1)


@dataclass(frozen=True)
class Hybrid:
    """Independent discrete and continuous actions. An action is [..., K + D]: the choices, as floats, come first."""

    discrete: MultiCategorical
    continuous: Gaussian

    def sample(self, noise: Tensor) -> Tensor:
        """noise: standard Gumbel for each discrete option, then standard normal for the `D` numbers."""
        gumbel, normal = self._split(noise)
        return self._join(self.discrete.sample(gumbel), self.continuous.sample(normal))

    def mode(self) -> Tensor:
        return self._join(self.discrete.mode(), self.continuous.mode())

    def log_prob(self, action: Tensor) -> Tensor:
        choices, numbers = self._split(action)
        return self.discrete.log_prob(choices.long()) + self.continuous.log_prob(numbers)

    def entropy(self) -> Tensor:
        return self.discrete.entropy() + self.continuous.entropy()

    def detach(self) -> "Hybrid":
        return Hybrid(self.discrete.detach(), self.continuous.detach())

    def kl(self, other: "Hybrid") -> Tensor:
        return self.discrete.kl(other.discrete) + self.continuous.kl(other.continuous)

    def _split(self, row: Tensor) -> tuple[Tensor, Tensor]:
        size = self.continuous.mean.shape[-1]
        return row[..., :-size], row[..., -size:]

    @staticmethod
    def _join(choices: Tensor, numbers: Tensor) -> Tensor:
        return torch.cat([choices.to(numbers.dtype), numbers], -1)
