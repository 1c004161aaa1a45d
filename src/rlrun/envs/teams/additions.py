"""What joins an agent's own observation: its number, and a mask from its info."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.spaces import ACTION_MASK, Misfit

AGENT_ID = "agent_id"
_OBSERVATION = "observation"


def space_with(space: gym.Space, added: dict[str, gym.Space]) -> gym.Space:
    """The space with these keys added. One that is no Dict goes under the key "observation"."""
    if not added:
        return space
    own = space.items() if isinstance(space, gym.spaces.Dict) else [(_OBSERVATION, space)]
    return gym.spaces.Dict([*own, *added.items()])


def completed(obs: Any, space: gym.Space, number: int, info: Mapping[str, Any]) -> Any:
    """The observation of agent `number`, with its id and its mask wherever `space` has them and it does not."""
    if not isinstance(space, gym.spaces.Dict):
        return obs
    parts = dict(obs) if isinstance(obs, Mapping) else {_OBSERVATION: obs}
    if AGENT_ID in space.spaces:
        parts.setdefault(AGENT_ID, number)
    if ACTION_MASK in space.spaces and ACTION_MASK not in parts:
        parts[ACTION_MASK] = _flat(info.get(ACTION_MASK), space[ACTION_MASK].shape or ())
    return parts


def _flat(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    if mask is None:
        return np.ones(shape, np.int8)
    flat = np.concatenate([np.ravel(part) for part in mask]) if isinstance(mask, tuple | list) else np.ravel(mask)
    if flat.shape != shape or not ((flat == 0) | (flat == 1)).all():
        raise Misfit(
            f'info["{ACTION_MASK}"] should hold a 0 or a 1 for each of the {shape[0]} choices, not {mask!r:.100}. '
            "Correct it, or ignore it with env.action_mask=none"
        )
    return flat.astype(np.int8)
