"""Where a goal env's `achieved_goal` and `desired_goal` lie in an encoded observation, and how to read them back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.errors import Refusal
from rlrun.spaces.leaves import VECTOR, Leaf
from rlrun.spaces.observations import ObservationSpec

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


@dataclass(frozen=True)
class GoalPlace:
    """One goal's part of a frame: `frame[entry][span]`."""

    leaf: Leaf
    span: slice

    @property
    def entry(self) -> str:
        return self.leaf.entry

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Return encoded goals [N, ...] in the shape and type that the env gives them."""
        leaf = self.leaf
        if leaf.kind == "one_hot":
            parts = np.split(encoded, np.cumsum(leaf.choices)[:-1], axis=1)
            encoded = np.stack([part.argmax(1) for part in parts], 1) + leaf.starts
        elif leaf.channels == "last":
            *stack, height, width, colours = leaf.shape
            encoded = np.moveaxis(encoded.reshape(-1, *stack, colours, height, width), -3, -1)
        return encoded.reshape(len(encoded), *leaf.shape).astype(leaf.dtype)


def has_goals(space: spaces.Space) -> bool:
    """Whether an observation space is that of a goal env."""
    return isinstance(space, spaces.Dict) and {ACHIEVED, DESIRED} <= space.spaces.keys()


def find_goals(observations: ObservationSpec) -> tuple[GoalPlace, GoalPlace]:
    """The places of the achieved and the desired goal. Refuses observations in which one cannot replace the other."""
    space: Any = observations.space
    if not has_goals(space):
        raise Refusal(
            f"replay=hindsight needs a goal env, whose observation is a Dict with the keys {ACHIEVED} and {DESIRED}, "
            f"and this run observes {space}. Add those keys with env.wrappers, drop what removes them "
            "(a flattening wrapper, env.pixels or a frozen encoder), or use replay=uniform."
        )
    achieved, desired = _place(observations, ACHIEVED), _place(observations, DESIRED)
    like_desired = replace(achieved.leaf, path=desired.leaf.path, entry=desired.entry, scale=desired.leaf.scale)
    if replace(like_desired, dtype=desired.leaf.dtype) != desired.leaf:
        raise Refusal(
            f"replay=hindsight puts an {ACHIEVED} in the place of the {DESIRED}, but their spaces differ: "
            f"{space[ACHIEVED]} and {space[DESIRED]}. Give them the same space."
        )
    return achieved, desired


def _place(observations: ObservationSpec, key: str) -> GoalPlace:
    hidden = Refusal(f"replay=hindsight needs the whole {key}, which env.hide leaves out. Drop it from env.hide.")
    if not (leaves := [leaf for leaf in observations.leaves if leaf.path[0] == key]):
        raise hidden
    if (leaf := leaves[0]).path != (key,):
        raise Refusal(f"replay=hindsight needs {key} to be one array. Join its parts with env.wrappers.")
    earlier = observations.leaves[: observations.leaves.index(leaf)]
    start = sum(other.encoded_shape[0] for other in earlier if other.entry == leaf.entry)
    size = leaf.encoded_shape[0]
    if leaf.entry == VECTOR and (visible := observations.visible) is not None:
        if not set(range(start, start + size)) <= set(visible):
            raise hidden
        start = visible.index(start)
    return GoalPlace(leaf, slice(start, start + size))
