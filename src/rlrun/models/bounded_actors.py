"""Policies whose continuous actions pass through tanh, and so stay within the env's bounds."""

import numpy as np
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode, Policy
from rlrun.models.factory import Model
from rlrun.ops.distributions import Gaussian
from rlrun.rollout import Obs

LOG_STD_RANGE = (-20.0, 2.0)


class Network(nn.Module):
    """The actor's torso and a linear head: normalised observations [N, ...] to [N, outputs]."""

    def __init__(self, model: Model, outputs: int) -> None:
        super().__init__()
        self.torso = model.torso("actor")
        self.head = model.head(self.torso, outputs, gain=0.01)

    def forward(self, obs: Obs) -> Tensor:
        return self.head(self.torso(obs))


class BoundedActor(Policy):
    """The base of the policies that act through a tanh: a `network`, and standard normal noise [N, D]."""

    def __init__(self, model: Model, action_size: int, outputs: int) -> None:
        super().__init__()
        self.normalizer = model.normalizer()
        self.network = Network(model, outputs)
        self.action_size = action_size

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, self.action_size), np.float32)


class DeterministicActor(BoundedActor):
    """The policy tanh(network(s)). It explores with Gaussian noise, or given `ou_theta` Ornstein-Uhlenbeck noise.

    That is x <- (1 - theta dt) x + std sqrt(dt) N(0, 1), from x = 0 at each episode's start.
    """

    def __init__(
        self, model: Model, action_size: int, noise_std: Tensor, ou_theta: float | None, ou_dt: float = 1.0
    ) -> None:
        super().__init__(model, action_size, action_size)
        self.noise_std, self.ou_theta, self.ou_dt = noise_std, ou_theta, ou_dt
        self.carry_size = 0 if ou_theta is None else action_size

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        action = self.network(self.normalizer(obs)).tanh()
        if mode == "greedy":
            return Decision(action, carry, {})
        offset = self.noise_std * noise
        if carry is not None and self.ou_theta is not None:
            carry = offset = (1 - self.ou_theta * self.ou_dt) * carry + self.ou_dt**0.5 * offset
        return Decision((action + offset).clamp(-1, 1), carry, {})


class SquashedGaussianActor(BoundedActor):
    """SAC's policy: the tanh of a Gaussian whose mean and deviation both depend on the state."""

    def __init__(self, model: Model, action_size: int) -> None:
        super().__init__(model, action_size, 2 * action_size)

    def gaussian(self, obs: Obs) -> Gaussian:
        """Return the distribution before the tanh, at normalised observations [N, ...]."""
        mean, log_std = self.network(obs).chunk(2, -1)
        return Gaussian(mean, log_std.clamp(*LOG_STD_RANGE))

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        gaussian = self.gaussian(self.normalizer(obs))
        return Decision((gaussian.mode() if mode == "greedy" else gaussian.sample(noise)).tanh(), None, {})
