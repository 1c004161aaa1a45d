"""Generalised state-dependent exploration, gSDE (Raffin, Kober and Stulp 2021, arXiv 2005.05719).

The action is mu(s) + phi(s) E, for the actor's last features phi(s) and a random matrix E ~ N(0, S^2), where S is
learned. Each env keeps its E for several steps, so the noise is a smooth function of the state and does not average
out. Over E, the action is Gaussian with variance phi(s)^2 S^2.

As in the authors' code, PPO sends no gradient through that variance into phi, and SAC clips mu to -2..2. Unlike there,
what is held is the standard normal E / S, so it may outlast a rollout and still follows S as that is learned. And SAC's
update samples each action from its own Gaussian, where the authors share one E over the batch: the expected gradient
is the same.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode
from rlrun.models.actor_critic import ActorCritic
from rlrun.models.bounded_actors import BoundedActor, SquashedGaussianActor
from rlrun.models.factory import Model
from rlrun.ops.distributions import Gaussian
from rlrun.rollout import Obs
from rlrun.spaces import ActionSpec

_LEAST_VARIANCE = 1e-6  # All of a ReLU's features may be zero.
_LARGEST_MEAN = 2.0  # before the tanh


@dataclass(frozen=True)
class StateDependentGaussian(Gaussian):
    """The Gaussian of mu + phi E, which is sampled by giving it the matrix E / S."""

    features: Tensor  # [..., F] phi
    scale: Tensor  # [F, D] S

    @classmethod
    def of(cls, mean: Tensor, features: Tensor, log_scale: Tensor) -> "StateDependentGaussian":
        scale = log_scale.exp()
        return cls(mean, 0.5 * (features.square() @ scale.square() + _LEAST_VARIANCE).log(), features, scale)

    def sample(self, noise: Tensor) -> Tensor:
        """Return mu + phi (S x noise), [..., D], for standard normal noise [..., F x D]."""
        matrix = self.scale * noise.unflatten(-1, self.scale.shape)
        return self.mean + (self.features.unsqueeze(-1) * matrix).sum(-2)


class SDEActorCritic(ActorCritic):
    """PPO's policy with gSDE. `log_std` is log S, [F, D], and each env keeps its noise for `noise_steps`."""

    def __init__(self, model: Model, actions: ActionSpec, shared: bool, log_std_init: float, noise_steps: int) -> None:
        super().__init__(model, actions, shared)
        self.log_std = nn.Parameter(torch.full((self.torso.features, actions.size), log_std_init))
        self.noise_steps = noise_steps

    def distribution(self, features: Tensor, obs: Obs) -> Gaussian:
        return StateDependentGaussian.of(self.action_head(features), features.detach(), self.log_std)

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, self.log_std.numel()), np.float32)


class SquashedSDEActor(SquashedGaussianActor):
    """SAC's policy with gSDE, tanh(mu + phi E). `log_std` is log S, [F, D]."""

    def __init__(self, model: Model, action_size: int, log_std_init: float, noise_steps: int) -> None:
        BoundedActor.__init__(self, model, action_size, outputs=action_size)  # The head gives the mean alone.
        self.log_std = nn.Parameter(torch.full((self.network.torso.features, action_size), log_std_init))
        self.noise_steps = noise_steps

    def gaussian(self, obs: Obs) -> Gaussian:
        pi = self._before_tanh(obs)
        return Gaussian(pi.mean, pi.log_std)

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, self.log_std.numel()), np.float32)

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        pi = self._before_tanh(self.normalizer(obs))
        return Decision((pi.mode() if mode == "greedy" else pi.sample(noise)).tanh(), None, {})

    def _before_tanh(self, obs: Obs) -> StateDependentGaussian:
        features = self.network.torso(obs)
        mean = self.network.head(features).clamp(-_LARGEST_MEAN, _LARGEST_MEAN)
        return StateDependentGaussian.of(mean, features, self.log_std)
