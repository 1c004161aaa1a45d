"""What the on-policy actor-critic algorithms share: advantages, value targets and minibatches."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from rlrun.algorithms.base import Algorithm, Context
from rlrun.devices import upload
from rlrun.models.actor_critic import ActorCritic
from rlrun.ops.returns import Discounts, discounts, generalized_advantages, next_values
from rlrun.ops.statistics import standardize
from rlrun.rollout import Obs, Rollout, map_obs
from rlrun.settings.on_policy import ActorCriticSettings

S = TypeVar("S", bound=ActorCriticSettings)


class Batch(NamedTuple):
    """`B` sequences of `T` steps, as a loss reads them. To shuffle the steps of a feed-forward policy, `T` is 1."""

    obs: Obs  # [T, B, ...] raw
    first: Tensor  # [T, B]
    carry: Tensor | None  # [B, H] before each sequence
    action: Tensor  # [T, B, ...]
    log_prob: Tensor  # [T, B] as the policy acted
    value: Tensor  # [T, B] as the policy acted
    advantage: Tensor  # [T, B]
    target: Tensor  # [T, B] the critic's target, advantage + value

    def take(self, index: Tensor) -> "Batch":
        """Return the minibatch of the sequences numbered `index`."""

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


class TDSteps(NamedTuple):
    """Steps as an advantage estimator reads them: delta = reward + discount.bootstrap next_value - value."""

    reward: Tensor  # [T, B] normalised
    value: Tensor  # [T, B] V(s_t), as the policy acted
    next_value: Tensor  # [T, B] V(s_(t+1)); at a time limit, that of the episode's final observation
    discount: Discounts  # `bootstrap` and `trace`, both [T, B]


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
    """Return shuffled indices for `Batch.take` that cover the batch once, about `batch_size` steps at a time."""
    length, sequences = batch.first.shape
    order = upload(rng.permutation(sequences), batch.first.device)
    size = max(batch_size // length, 1)
    return iter([order] if size >= sequences else order.split(size))


def values_at_time_limits(rollout: Rollout, policy: ActorCritic) -> Tensor:
    """Return [T, B]: at each truncated step, the value of the episode's final observation.

    The number of these varies, so this is not compiled. Most rollouts have none.
    """
    values, final_obs = torch.zeros_like(rollout.reward), rollout.final_obs
    if rollout.may_be_truncated:
        with torch.no_grad():
            values[final_obs.time, final_obs.env] = policy.value(final_obs.obs, final_obs.carry)
    return values


class ActorCriticAlgorithm(Algorithm[S]):
    """The base class of algorithms with an actor and a state-value critic. A subclass defines `learn`."""

    policy: ActorCritic

    def __init__(self, settings: S, context: Context, shared: bool) -> None:
        super().__init__(settings, context)
        self._torsos = "shared" if shared else "separate"  # As a bool, it would be a new key in checkpoints.
        self.policy = self.make_policy().to(self.device)
        self.entropy_coef = context.schedules.add("entropy_coef", settings.entropy_coef)
        self._look_ahead = context.compile(self.look_ahead, "bootstrapping")

    def make_policy(self) -> ActorCritic:
        """Build the actor and its critic, which are one module. Its heads are `action_head` and `value_head`."""
        context = self.context
        return ActorCritic(context.model, context.actions, self._torsos == "shared", self.settings.log_std_init)

    def advantages(self, rollout: Rollout) -> Tensor:
        """Return the advantages [T, B]. The critic's target is these plus the values that the policy recorded.

        This is GAE: A_t = sum_l (gamma lambda)^l delta_(t+l), where delta_t = r_t + gamma V(s_(t+1)) - V(s_t).
        """
        return generalized_advantages(*self.td_steps(rollout), self.settings.gae_lambda)

    def _scaled_advantage(self, batch: Batch) -> Tensor:
        """The batch's advantages, standardised if `normalize_advantages` asks for that."""
        is_asked = self.settings.normalize_advantages
        return standardize(batch.advantage, self.context.ranks) if is_asked else batch.advantage

    def td_steps(self, rollout: Rollout) -> TDSteps:
        """Return what an advantage estimator reads, with time limits and the normalisation of rewards dealt with."""
        value, at_limit = rollout.extras["value"], values_at_time_limits(rollout, self.policy)
        next_value, discount = self._look_ahead(
            rollout.obs, rollout.carry, value, at_limit, rollout.terminated, rollout.truncated
        )
        return TDSteps(self.reward_normalizer(rollout.reward), value, next_value, discount)

    @torch.no_grad()
    def look_ahead(
        self, obs: Obs, carry: Tensor | None, value: Tensor, at_limit: Tensor, terminated: Tensor, truncated: Tensor
    ) -> tuple[Tensor, Discounts]:
        """Return V(s_(t+1)) for each step of a rollout, [T, B], and the discounts that apply to it."""
        newest = self.policy.value(map_obs(obs, -1), None if carry is None else carry[-1])
        next_value = next_values(torch.cat([value[1:], newest[None]]), at_limit, truncated)
        return next_value, discounts(terminated, truncated, self.settings.gamma)
