"""Running statistics that bring observations and rewards to a scale that networks learn well from."""

from typing import Any

import torch
from torch import Tensor, nn

from rlrun.ops.returns import discounted_sum
from rlrun.ranks import ALONE, Ranks
from rlrun.rollout import Obs, Rollout
from rlrun.settings.env import RewardScaling
from rlrun.spaces import VECTOR

LIMIT = 10.0  # in standard deviations


class RunningMoments(nn.Module):
    """Mean and variance of all the rows seen so far (Chan et al. 1979), by this process or by all of `ranks`."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: tuple[int, ...], ranks: Ranks = ALONE) -> None:
        super().__init__()
        self._ranks = ranks
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))

    def update(self, rows: Tensor) -> None:
        """Add a batch of rows [N, ...] to the statistics."""
        (mean, variance), count = self._ranks.moments(rows.double()), len(rows) * self._ranks.count
        # The starting variance of 1 keeps a little weight, so that a single row does not make it 0.
        share = count / (self.count.add_(count) + 1e-4)
        shift = mean - self.mean
        self.variance.lerp_(variance + (1 - share) * shift.square(), share)
        self.mean.add_(share * shift)

    def deviation(self) -> Tensor:
        """Return the standard deviation, which is never quite 0."""
        return (self.variance + 1e-8).sqrt()


class ObservationNormalizer(nn.Module):
    """Standardises the vector of an observation. It is part of the policy, and is saved with it."""

    def __init__(
        self, vector_size: int, enabled: bool, critic_vectors: dict[str, int] | None = None, ranks: Ranks = ALONE
    ) -> None:
        super().__init__()
        self.moments = RunningMoments((vector_size,), ranks) if enabled and vector_size else None
        sizes = critic_vectors if enabled and critic_vectors else {}
        self.critic_moments = nn.ModuleDict({key: RunningMoments((size,), ranks) for key, size in sizes.items()})

    def forward(self, obs: Obs) -> Obs:
        for key, moments in self._moments_in(obs):
            standard = (obs[key] - moments.mean) / moments.deviation()
            obs = obs | {key: standard.clamp(-LIMIT, LIMIT).float()}
        return obs

    def update(self, rollout: Rollout) -> None:
        """Add a rollout's observations to the statistics."""
        for key, moments in self._moments_in(rollout.obs):
            moments.update(rollout.obs[key][:-1].flatten(0, 1))

    def _moments_in(self, obs: Obs) -> list[tuple[str, Any]]:
        """A policy that only acts is not given the critic's vectors."""
        own = [] if self.moments is None else [(VECTOR, self.moments)]
        return [*own, *((key, moments) for key, moments in self.critic_moments.items() if key in obs)]


class RewardNormalizer(nn.Module):
    """Divides rewards by the deviation of their running discounted sum (Engstrom et al. 2020), and clips them.

    Clipping can make a better reward equal to a worse one. So `unclipped` divides by more where that is needed for
    the largest reward so far to stay within the limit.
    """

    running_sum: Tensor
    largest: Tensor | None

    def __init__(self, num_envs: int, gamma: float, enabled: RewardScaling, ranks: Ranks = ALONE) -> None:
        super().__init__()
        self.gamma, self._ranks = gamma, ranks
        self.moments = RunningMoments((), ranks) if enabled else None
        self.register_buffer("running_sum", torch.zeros(num_envs, dtype=torch.float64))
        self.register_buffer("largest", torch.zeros(()) if enabled == "unclipped" else None)

    def scale(self) -> Tensor | float:
        """Return what rewards are now divided by."""
        if self.moments is None:
            return 1.0
        deviation = self.moments.deviation().float()
        return deviation if self.largest is None else torch.maximum(deviation, self.largest / LIMIT)

    def forward(self, reward: Tensor) -> Tensor:
        if self.moments is None:
            return reward
        return (reward / self.scale()).clamp(-LIMIT, LIMIT)

    def update(self, rollout: Rollout) -> None:
        """Add a rollout's rewards to the statistics."""
        if self.moments is None:
            return
        reward = torch.cat([self.running_sum[None], rollout.reward.double()])
        decay = self.gamma * (~rollout.first.roll(1, 0)).double()
        sums = discounted_sum(reward.flip(0), decay.flip(0)).flip(0)  # It runs forwards in time.
        self.running_sum.copy_(sums[-1])
        self.moments.update(sums[1:].flatten())
        if self.largest is not None:
            self.largest.clamp_(min=self._ranks.maximum(rollout.reward.abs().max()))

    def adopt_statistics(self, state: dict[str, Tensor]) -> None:
        """Take the moments from another run's `state_dict`, but not its envs' sums."""
        self.load_state_dict(state | {"running_sum": self.running_sum}, strict=False)
