"""Checks on what every batch of envs is given."""

import numpy as np

from rlrun.errors import RunFailure
from rlrun.spaces import ActionSpec


def check_seeds(seeds: dict[int, int], indices: range, *, first_reset: bool) -> None:
    if any(index not in indices for index in seeds) or (first_reset and len(seeds) < len(indices)):
        raise ValueError(f"A reset names envs in {indices}, and the first names them all; got {list(seeds)}")
    # ALE would silently ignore a negative seed.
    if not all(0 <= seed < 2**31 for seed in seeds.values()):
        raise ValueError(f"Seeds must be in [0, 2**31); got {list(seeds.values())}")


def check_started(started: bool) -> None:
    if not started:
        raise ValueError("Reset the envs before the first step")


def decode_actions(actions: np.ndarray, spec: ActionSpec, num_envs: int) -> np.ndarray:
    """The envs' form of the policy's actions, [B, ...]."""
    if actions.shape != (num_envs, *spec.shape):
        raise ValueError(f"Actions must have shape {(num_envs, *spec.shape)}; got {actions.shape}")
    try:
        return spec.decode_batch(actions)
    except ValueError as error:
        raise RunFailure(f"The policy chose an action that the env cannot take. {error}.") from None
