"""IQL's policy for continuous actions."""

import torch
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode
from rlrun.models.bounded_actors import BoundedActor
from rlrun.models.factory import Model
from rlrun.ops.distributions import Gaussian
from rlrun.rollout import Obs

_LOG_STD_RANGE = (-5.0, 2.0)


class TanhMeanActor(BoundedActor):
    """A Gaussian around tanh(network(s)), whose deviation ignores the state. Its mean is a `DeterministicActor`."""

    def __init__(self, model: Model, action_size: int) -> None:
        super().__init__(model, action_size, action_size)
        self.log_std = nn.Parameter(torch.zeros(action_size))

    def gaussian(self, obs: Obs) -> Gaussian:
        """Return pi(.|s) at normalised observations [N, ...]."""
        return Gaussian(self.network(obs).tanh(), self.log_std.clamp(*_LOG_STD_RANGE))

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        pi = self.gaussian(self.normalizer(obs))
        return Decision(pi.mode() if mode == "greedy" else pi.sample(noise).clamp(-1, 1), None, {})
