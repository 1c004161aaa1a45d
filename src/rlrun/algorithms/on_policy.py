"""A rollout made ready for a policy gradient: advantages, value targets, and minibatches."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from rlrun.algorithms.base import Algorithm, Context
from rlrun.models.actor_critic import ActorCritic
from rlrun.ops.returns import Discounts, discounts, generalized_advantages, next_values
from rlrun.rollout import Obs, Rollout, map_obs
from rlrun.settings.on_policy import ActorCriticSettings

S = TypeVar("S", bound=ActorCriticSettings)


class Batch(NamedTuple):
    """`B` sequences of `T` steps. To be shuffled, the steps of a policy without memory are sequences of one."""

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
            *map(columns, rest),
        )


def as_batch(rollout: Rollout, advantage: Tensor, longest: int) -> Batch:
    """Cut a rollout into sequences of equal length, of at most `longest` steps."""
    length = next(n for n in range(min(longest, rollout.length), 0, -1) if rollout.length % n == 0)

    def cut(steps: Tensor) -> Tensor:
        """From [n x length, B, ...] to [length, n x B, ...]."""
        return steps if length == rollout.length else steps.unflatten(0, (-1, length)).transpose(0, 1).flatten(1, 2)

    value = rollout.extras["value"]
    return Batch(
        obs={key: cut(entry[:-1]) for key, entry in rollout.obs.items()},
        first=cut(rollout.first[:-1]),
        carry=None if rollout.carry is None else rollout.carry[:-1:length].flatten(0, 1),
        action=cut(rollout.action),
        log_prob=cut(rollout.extras["log_prob"]),
        value=cut(value),
        advantage=cut(advantage),
        target=cut(advantage + value),
    )


def shuffled(batch: Batch, batch_size: int, rng: np.random.Generator) -> Iterator[Tensor]:
    """Indices for `Batch.take` that cover the batch once, about `batch_size` steps at a time."""
    length, sequences = batch.first.shape
    order = torch.from_numpy(rng.permutation(sequences)).to(batch.first.device)
    return iter(order.split(max(batch_size // length, 1)))


def values_at_time_limits(rollout: Rollout, policy: ActorCritic) -> Tensor:
    """The value of each truncated episode's last observation, [T, B] at the step that led to it.

    Their number varies, so this is no compiled step; but most rollouts have none.
    """
    values, final_obs = torch.zeros_like(rollout.reward), rollout.final_obs
    if rollout.truncated.any():
        with torch.no_grad():
            values[final_obs.time, final_obs.env] = policy.value(final_obs.obs, final_obs.carry)
    return values


class ActorCriticAlgorithm(Algorithm[S]):
    """An actor, a state-value critic, and the advantages that it estimates. A subclass defines `learn`."""

    policy: ActorCritic

    def __init__(self, settings: S, context: Context, shared: bool) -> None:
        super().__init__(settings, context)
        self.policy = ActorCritic(context.model, context.actions, shared, settings.log_std_init).to(self.device)
        self.entropy_coef = context.schedules.add("entropy_coef", settings.entropy_coef)
        self._look_ahead = context.compile(self.look_ahead, "bootstrapping")

    def advantages(self, rollout: Rollout) -> Tensor:
        """GAE, [T, B], from the values that the policy recorded."""
        value, at_limit = rollout.extras["value"], values_at_time_limits(rollout, self.policy)
        next_value, discount = self._look_ahead(
            rollout.obs, rollout.carry, value, at_limit, rollout.terminated, rollout.truncated
        )
        reward = self.reward_normalizer(rollout.reward)
        return generalized_advantages(reward, value, next_value, discount, self.settings.gae_lambda)

    @torch.no_grad()
    def look_ahead(
        self, obs: Obs, carry: Tensor | None, value: Tensor, at_limit: Tensor, terminated: Tensor, truncated: Tensor
    ) -> tuple[Tensor, Discounts]:
        """The value that each step of a rollout led to, [T, B], and how much it counts."""
        newest = self.policy.value(map_obs(obs, -1), None if carry is None else carry[-1])
        next_value = next_values(torch.cat([value[1:], newest[None]]), at_limit, truncated)
        return next_value, discounts(terminated, truncated, self.settings.gamma)
