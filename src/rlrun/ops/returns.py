"""Returns and advantages. This is the one place that knows what the end of an episode means."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Discounts(NamedTuple):
    """Gamma at each step, zeroed where the future does not count.

    A time limit (truncation) ends the episode but not the task, so the value of the last observation still
    counts, while the steps that follow belong to another episode. When both flags are set, termination wins.
    """

    bootstrap: Tensor  # the weight of the next observation's value
    trace: Tensor  # the weight of whatever was computed for the next step


def discounts(terminated: Tensor, truncated: Tensor, gamma: float) -> Discounts:
    """Return the discounts of steps with these flags. They have the shape of the flags."""
    return Discounts(bootstrap=gamma * ~terminated, trace=gamma * ~(terminated | truncated))


def next_values(following: Tensor, at_limit: Tensor, truncated: Tensor) -> Tensor:
    """Return V(s_(t+1)): the value in the `following` row, or after a truncation that of the final observation."""
    return torch.where(truncated, at_limit, following)


def discounted_sum(terms: Tensor, weights: Tensor) -> Tensor:
    """Solve x[t] = terms[t] + weights[t] * x[t+1] backwards from x[T] = 0. All are [T, ...]."""
    if not terms.is_cpu:
        return _sum_by_doubling(terms, weights)
    # A long loop over tiny rows: numpy does it ten times faster than torch.
    total, decay = terms.numpy().copy(), weights.numpy()
    later = total[-1:]
    for row, weight in zip(total[-2::-1, None], decay[-2::-1, None], strict=True):
        row += weight * later
        later = row
    return torch.from_numpy(np.asarray(total))


def _sum_by_doubling(terms: Tensor, weights: Tensor) -> Tensor:
    """`discounted_sum` in log2(T) rounds, each of which doubles the steps that a row has summed (Hillis and Steele)."""
    weights = weights.reshape(*weights.shape[:1], *[1] * (terms.ndim - weights.ndim), *weights.shape[1:])
    total, reach = terms.clone(), 1
    while reach < len(total):
        total[:-reach] += weights[: len(total) - reach] * total[reach:]
        weights, reach = weights[:-reach] * weights[reach:], 2 * reach
    return total


def generalized_advantages(
    reward: Tensor, value: Tensor, next_value: Tensor, discount: Discounts, gae_lambda: float
) -> Tensor:
    """Return GAE (Schulman et al. 2016): A_t = delta_t + gamma lambda A_(t+1). All tensors are [T, B].

    delta_t = r_t + gamma V(s_(t+1)) - V(s_t). With lambda = 1, A is the n-step return minus the value.
    """
    td_error = reward + discount.bootstrap * next_value - value
    return discounted_sum(td_error, gae_lambda * discount.trace)


def monte_carlo_returns(reward: Tensor, discount: Discounts, at_limit: Tensor | float = 0.0) -> Tensor:
    """The discounted rewards from each step [T, ...] to its episode's end, where a time limit adds `at_limit`."""
    return discounted_sum(reward + (discount.bootstrap - discount.trace) * at_limit, discount.trace)


def retrace(reward: Tensor, q: Tensor, next_value: Tensor, discount: Discounts, trace: Tensor) -> Tensor:
    """Return Retrace targets (Munos et al. 2016) for the values `q` of the actions taken. All are [T, B].

    y_t = r_t + gamma V(s_(t+1)) + gamma c_(t+1) (y_(t+1) - q_(t+1)), where c = `trace` is the capped importance ratio.
    """
    targets = list(reward + discount.bootstrap * next_value)
    for t in reversed(range(len(targets) - 1)):
        targets[t] = targets[t] + discount.trace[t] * trace[t + 1] * (targets[t + 1] - q[t + 1])
    return torch.stack(targets)


def n_step_return(reward: Tensor, discount: Discounts) -> tuple[Tensor, Tensor]:
    """The discounted rewards of n steps [n, N], or of those until the episode ends.

    Returns their sum [N], and the weight [N] of the value of the observation that they led to.
    """
    total, bootstrap = reward[-1], discount.bootstrap[-1]
    for t in reversed(range(len(reward) - 1)):
        total = reward[t] + discount.trace[t] * total
        bootstrap = torch.where(discount.trace[t] > 0, discount.trace[t] * bootstrap, discount.bootstrap[t])
    return total, bootstrap
