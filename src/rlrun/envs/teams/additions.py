"""What joins an agent's own observation: its number, and a mask from its info."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from rlrun.envs.masks import MaskReader, mask_in
from rlrun.spaces import ACTION_MASK, ActionSpec

AGENT_ID = "agent_id"
_OBSERVATION = "observation"


def space_with(space: gym.Space, added: dict[str, gym.Space]) -> gym.Space:
    """The space with these keys added. One that is no Dict goes under the key "observation"."""
    if not added:
        return space
    own = space.items() if isinstance(space, gym.spaces.Dict) else [(_OBSERVATION, space)]
    return gym.spaces.Dict([*own, *added.items()])


def completed(obs: Any, space: gym.Space, actions: ActionSpec, number: int, info: Mapping[str, Any]) -> Any:
    """The observation of agent `number`, with its id and its mask wherever `space` has them and it does not."""
    if not isinstance(space, gym.spaces.Dict):
        return obs
    parts = dict(obs) if isinstance(obs, Mapping) else {_OBSERVATION: obs}
    if AGENT_ID in space.spaces:
        parts.setdefault(AGENT_ID, number)
    if ACTION_MASK in space.spaces and ACTION_MASK not in parts:
        parts[ACTION_MASK] = MaskReader(actions, "info").flat(mask_in(info))
    return parts
