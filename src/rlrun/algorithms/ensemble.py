"""The options that only a DQN ensemble has: a minibatch for each member, and a softmax with a target entropy."""

import math

import numpy as np
import torch
from torch import Tensor

from rlrun.ops.distributions import Categorical, mask_actions

# A target can be out of reach, as when the best actions tie. The temperature then waits here, and can come back.
_LARGEST_LOG_TEMPERATURE = math.log(1e6)


def deal_minibatches(members: int, batch_size: int, rng: np.random.Generator) -> np.ndarray:
    """Return loss weights [K, K x N] under which each member's mean is over `N` transitions of its own.

    The deal is random, because a prioritized replay returns its samples in the order of their slots.
    """
    owner = rng.permutation(members * batch_size) % members
    return (owner == np.arange(members)[:, None]) * np.float32(members)


def softmax_entropy(q: Tensor, allowed: Tensor | None, temperature: Tensor) -> Tensor:
    """Return the mean entropy of softmax(Q / temperature) over the allowed actions, for q [N, A]."""
    return Categorical.from_logits(mask_actions(q / temperature, allowed)).entropy().mean()


def uniform_entropy(q: Tensor, allowed: Tensor | None) -> Tensor:
    """Return the mean entropy of a uniform choice among the allowed actions, for q [N, A]."""
    return Categorical.from_logits(mask_actions(torch.zeros_like(q), allowed)).entropy().mean()


def tuned_log_temperature(log_temperature: Tensor, entropy: Tensor, target: Tensor, rate: float) -> Tensor:
    """Return log T + rate (target - entropy): a step down the gradient of SAC's temperature loss in log T."""
    return (log_temperature + rate * (target - entropy)).clamp(-_LARGEST_LOG_TEMPERATURE, _LARGEST_LOG_TEMPERATURE)
