"""Action masks that an env gives outside its observation: from a method `action_masks()`, or in `info`."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.errors import Refusal
from rlrun.spaces import ACTION_MASK, ActionSpec, Misfit, ObservationSpec
from rlrun.spaces.leaves import Leaf, walk

METHOD = "action_masks"  # as sb3-contrib's MaskablePPO calls it
SOURCES = {"method": f"{METHOD}()", "info": f'info["{ACTION_MASK}"]'}

_INFO_KEYS = (ACTION_MASK, METHOD)
_OBSERVATION = "observation"


def offered_mask(env: gym.Env, info: Mapping[str, Any]) -> str | None:
    """Where this env offers a mask, given one of its infos: "method", "info" or None."""
    if env.has_wrapper_attr(METHOD):
        return "method"
    return "info" if any(key in info for key in _INFO_KEYS) else None


def mask_in(info: Mapping[str, Any]) -> Any:
    """The mask in this info as the env gave it, or None."""
    return next((info[key] for key in _INFO_KEYS if key in info), None)


def lacks_mask(observations: ObservationSpec, actions: ActionSpec) -> bool:
    """Whether the actions are discrete, so that a mask could apply, and the observation has none."""
    in_space = any(ACTION_MASK in path for path, _ in walk(observations.space))
    return bool(actions.choices) and not in_space


def check_mask(observations: ObservationSpec, actions: ActionSpec) -> None:
    """Refuse a mask unless it has one entry for each choice. A Tuple needs a part for each action dimension."""
    parts = [leaf for leaf in observations.leaves if leaf.entry == ACTION_MASK]
    way_out = f"Correct it, or leave it out with env.hide=[{ACTION_MASK}]."
    if any(isinstance(key, str) for leaf in parts for key in _path_in_mask(leaf)):
        if actions.kind != "mixed":
            raise Refusal(f"The observation's {ACTION_MASK} is a Dict, where an array or a Tuple is needed. {way_out}")
        wanted = [(path, sum(spec.choices)) for path, spec, _ in actions.parts if spec.choices]
        if [(_path_in_mask(leaf), leaf.encoded_shape[0]) for leaf in parts] != wanted:
            listed = ", ".join(f"{'.'.join(map(str, path))} of size {size}" for path, size in wanted) or "none"
            raise Refusal(
                f"The observation's {ACTION_MASK} is a Dict, so it needs an array for each discrete part of the "
                f"action, in the same order: {listed}. {way_out}"
            )
    if parts and not _fits(sizes := [leaf.encoded_shape[0] for leaf in parts], actions):
        raise Refusal(f"The observation's {ACTION_MASK} {_wrong_size(sizes, actions)}. {way_out}")


def _path_in_mask(leaf: Leaf) -> tuple[str | int, ...]:
    return leaf.path[leaf.path.index(ACTION_MASK) + 1 :]


def _fits(sizes: list[int], actions: ActionSpec) -> bool:
    """Whether arrays of these sizes cover every choice, with no action dimension split between two of them."""
    is_aligned = set(sizes) == {1} or set(accumulate(sizes)) <= set(accumulate(actions.choices))
    return is_aligned and sum(sizes) == sum(actions.choices)


def _wrong_size(sizes: list[int], actions: ActionSpec) -> str:
    return f"has {' + '.join(map(str, sizes))} entries, not one for each choice in {actions.space}"


def _is_number(entry: Any) -> bool:
    return np.isscalar(entry) or getattr(entry, "ndim", None) == 0


class MaskReader:
    """Reads the masks that come from one of the `SOURCES`, in any of the forms that envs give them."""

    def __init__(self, actions: ActionSpec, source: str) -> None:
        self._actions, self._source = actions, source

    def flat(self, mask: Any) -> np.ndarray:
        """One 0 or 1 for each choice. None allows them all. Raises `Misfit` for a mask that does not fit."""
        if mask is None:
            return np.ones(sum(self._actions.choices), np.int8)
        parts = list(self._arrays(mask, self._actions.space))
        if not _fits(sizes := [part.size for part in parts], self._actions):
            raise self._misfit(_wrong_size(sizes, self._actions))
        flat = np.concatenate(parts)
        # Some envs list the allowed actions instead, or give a number to add to each logit.
        if flat.dtype != bool and not ((flat == 0) | (flat == 1)).all():
            raise self._misfit(f"should hold only 0 and 1, not {mask!r:.100}")
        return flat.astype(np.int8)

    def _arrays(self, mask: Any, space: gym.Space) -> Iterator[np.ndarray]:
        """A mask's arrays in order. It may be nested as the space is, with None or nothing for what is all allowed."""
        if mask is None:
            yield from (np.ones(count, bool) for _, part in walk(space) for count in ActionSpec(part).choices)
        elif isinstance(mask, Mapping):
            keys = list(space.keys()) if isinstance(space, gym.spaces.Dict) else []
            if unknown := [key for key in mask if key not in keys]:
                raise self._misfit(f"has the key {unknown[0]!r}, which is not in {space}")
            for key in keys:
                yield from self._arrays(mask.get(key), space[key])  # type: ignore[index]
        elif not (isinstance(mask, tuple | list) and mask) or _is_number(mask[0]):
            yield np.ravel(mask)
        elif isinstance(space, gym.spaces.Tuple) and len(mask) == len(space):
            for own, part in zip(mask, space.spaces, strict=True):
                yield from self._arrays(own, part)
        else:
            yield from map(np.ravel, mask)

    def _misfit(self, problem: str) -> Misfit:
        return Misfit(f"{SOURCES[self._source]} {problem}. Correct it, or ignore it with env.action_mask=none")


class MaskInObservation(gym.Wrapper):
    """Adds the mask to a Dict observation. Any other observation becomes `{"observation", "action_mask"}`."""

    def __init__(self, env: gym.Env, source: str) -> None:
        super().__init__(env)
        actions = ActionSpec(env.action_space)
        space, asked = env.observation_space, f"env.action_mask={source}"
        if not actions.choices:
            raise Refusal(f"{asked}: a mask needs discrete actions, not {env.action_space}. Drop it.")
        if any(ACTION_MASK in path for path, _ in walk(space)):
            raise Refusal(f"{asked}: the observation has an {ACTION_MASK} already. Drop it.")
        if source == "method" and not env.has_wrapper_attr(METHOD):
            raise Refusal(f"{asked}: neither the env nor a wrapper has a method {METHOD}(). Add one, or drop it.")
        self._method = env.get_wrapper_attr(METHOD) if source == "method" else None
        self._is_dict = isinstance(space, gym.spaces.Dict)
        parts = list(space.items()) if isinstance(space, gym.spaces.Dict) else [(_OBSERVATION, space)]
        self._reader = MaskReader(actions, source)
        self.observation_space = gym.spaces.Dict([*parts, (ACTION_MASK, gym.spaces.MultiBinary(sum(actions.choices)))])

    def reset(self, **arguments: Any) -> Any:
        obs, info = self.env.reset(**arguments)
        return self._joined(obs, self._mask(info)), info

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        # Nothing is chosen in a terminal state, and an env may have no actions to list there.
        return self._joined(obs, None if terminated else self._mask(info)), reward, terminated, truncated, info

    def _mask(self, info: dict[str, Any]) -> Any:
        if self._method is not None:
            return self._method() if callable(self._method) else self._method
        return mask_in(info)

    def _joined(self, obs: Any, mask: Any) -> dict[str, Any]:
        flat = self._reader.flat(mask)
        return {**obs, ACTION_MASK: flat} if self._is_dict else {_OBSERVATION: obs, ACTION_MASK: flat}
