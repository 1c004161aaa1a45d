"""A rollout made ready for a policy gradient: advantages, value targets, and minibatches."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.models.actor_critic import ActorCritic
from rlrun.ops.returns import discounts, generalized_advantages
from rlrun.rollout import Obs, Rollout, map_obs


class Batch(NamedTuple):
    """`B` sequences of `T` steps. For a policy without memory every step is a sequence of its own."""

    obs: Obs  # [T, B, ...] raw
    first: Tensor  # [T, B]
    carry: Tensor | None  # [B, H] before each sequence
    action: Tensor  # [T, B, ...]
    log_prob: Tensor  # [T, B] as the policy acted
    value: Tensor  # [T, B] as the policy acted
    advantage: Tensor  # [T, B]
    target: Tensor  # [T, B] for the critic

    def take(self, index: Tensor) -> "Batch":
        """The sequences numbered `index`."""

        def columns(steps: Tensor) -> Tensor:
            # With one step, gathering whole rows of the leading dimension is a plain copy.
            return steps[0].index_select(0, index)[None] if len(steps) == 1 else steps.index_select(1, index)

        obs, first, carry, *rest = self
        return Batch(
            {key: columns(entry) for key, entry in obs.items()},
            columns(first),
            None if carry is None else carry.index_select(0, index),
            *map(columns, rest),  # type: ignore[arg-type]
        )


@torch.no_grad()
def estimate_advantages(
    rollout: Rollout, reward: Tensor, policy: ActorCritic, gamma: float, gae_lambda: float
) -> Tensor:
    """GAE, [T, B], from the values that the policy recorded."""
    value = rollout.extras["value"]
    next_value = rollout.successors(value, policy.value(*rollout.frontier()))
    discount = discounts(rollout.terminated, rollout.truncated, gamma)
    return generalized_advantages(reward, value, next_value, discount, gae_lambda)


def as_batch(rollout: Rollout, advantage: Tensor, longest: int | None = None) -> Batch:
    """Cut a rollout into sequences of equal length, of at most `longest` steps."""
    limit = 1 if rollout.carry is None else min(longest or rollout.length, rollout.length)
    length = next(n for n in range(limit, 0, -1) if rollout.length % n == 0)
    cut = _cutter(length)
    value = rollout.extras["value"]
    return Batch(
        obs={key: cut(entry) for key, entry in map_obs(rollout.obs, slice(-1)).items()},
        first=cut(rollout.first[:-1]),
        carry=None if rollout.carry is None else rollout.carry[:-1:length].flatten(0, 1),
        action=cut(rollout.action),
        log_prob=cut(rollout.extras["log_prob"]),
        value=cut(value),
        advantage=cut(advantage),
        target=cut(advantage + value),
    )


def _cutter(length: int) -> Callable[[Tensor], Tensor]:
    """From [n x length, B, ...] to [length, n x B, ...]."""
    return lambda steps: steps.unflatten(0, (-1, length)).transpose(0, 1).flatten(1, 2)


def shuffled(batch: Batch, batch_size: int, rng: np.random.Generator) -> Iterator[Tensor]:
    """Indices for `Batch.take` that cover the batch once, about `batch_size` steps at a time."""
    length, sequences = batch.first.shape
    order = torch.from_numpy(rng.permutation(sequences)).to(batch.first.device)
    return iter(order.split(max(batch_size // length, 1)))
