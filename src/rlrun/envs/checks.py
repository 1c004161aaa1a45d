"""Checks on the seeds and actions that envs are given, and on what they return."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rlrun.errors import RunFailure
from rlrun.spaces import ActionSpec, Misfit


def check_seeds(seeds: dict[int, int], indices: range, *, first_reset: bool) -> None:
    """Raise unless the seeds are in range and are for envs of this batch. A first reset must seed every env."""
    if any(index not in indices for index in seeds) or (first_reset and len(seeds) < len(indices)):
        raise ValueError(f"A reset names envs in {indices}, and the first names them all; got {list(seeds)}")
    # ALE would silently ignore a negative seed.
    if not all(0 <= seed < 2**31 for seed in seeds.values()):
        raise ValueError(f"Seeds must be in [0, 2**31); got {list(seeds.values())}")


def check_started(started: bool) -> None:
    """Raise if the envs are about to step without having been reset."""
    if not started:
        raise ValueError("Reset the envs before the first step")


def decode_actions(actions: np.ndarray, spec: ActionSpec, num_envs: int) -> Any:
    """Convert the policy's actions, [B, ...], to members of the env's action space."""
    if actions.shape != (num_envs, *spec.shape):
        raise ValueError(f"Actions must have shape {(num_envs, *spec.shape)}; got {actions.shape}")
    try:
        return spec.decode_batch(actions)
    except ValueError as error:
        raise RunFailure(f"The policy chose an action that the env cannot take. {error}.") from None


def read_reset(answer: Any) -> tuple[Any, dict[str, Any]]:
    """Return a reset's `(observation, info)`, or raise `Misfit` if it returned something else."""
    if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
        raise Misfit(f"reset must return (observation, info), not {answer!r:.200}")
    return answer


def read_step(answer: Any) -> tuple[Any, float, bool, bool, Any]:
    """Return a step's five values with a float reward and bool flags, or raise `Misfit` saying what is wrong."""
    if not (isinstance(answer, tuple | list) and len(answer) == 5):
        raise Misfit(f"step must return (observation, reward, terminated, truncated, info), not {answer!r:.200}")
    raw, reward, terminated, truncated, info = answer
    try:
        reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError, RuntimeError):
        raise Misfit(f"The reward must be one number, not {reward!r:.100}") from None
    for name, flag in (("terminated", terminated), ("truncated", truncated)):
        if isinstance(flag, np.ndarray) and flag.size != 1:
            raise Misfit(f"{name} must be one bool, not {flag!r:.100}")
    if not isinstance(info, Mapping):
        raise Misfit(f"The info of a step must be a dict, not {info!r:.100}")
    return raw, reward, bool(terminated), bool(truncated), info


def numbers_in(info: Mapping[str, Any], keys: Iterable[str]) -> dict[str, float]:
    """Those of these entries of an env's info that are there and are one number."""
    values = {key: np.asarray(info[key]) for key in keys if key in info}
    return {key: float(x.item()) for key, x in values.items() if x.size == 1 and x.dtype.kind in "biuf"}
