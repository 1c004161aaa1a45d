"""Compares the spaces and the settings of recorded data with those of an env."""

from collections.abc import Collection, Iterator

import numpy as np
from gymnasium import spaces

from rlrun.config.trees import Tree, written
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.spaces.leaves import walk


def other_observations(recorded: spaces.Space, own: ObservationSpec) -> Iterator[str]:
    """How the data lacks, or holds in another form, the parts of an observation that the agent sees.

    Bounds do not count, nor does the precision of numbers, as neither changes what a number means.
    """
    theirs, ours = dict(walk(recorded)), dict(walk(own.space))
    for leaf in own.leaves:
        part, needed = theirs.get(leaf.path), ours[leaf.path]
        if part is None or not leaf.path:
            if part is None or not _is_alike(part, needed, leaf.kind):
                yield f"it observes {_brief(recorded)}, and the env {_brief(own.space)}"
                return
        elif not _is_alike(part, needed, leaf.kind):
            yield f"its observations' {'.'.join(map(str, leaf.path))} is {_brief(part)}, and the env's {_brief(needed)}"


def other_actions(recorded: spaces.Space, own: ActionSpec) -> Iterator[str]:
    """How the data's actions differ from the env's. Here bounds count, because they give the actions' units."""
    theirs, ours = dict(walk(recorded)), dict(walk(own.space))
    if theirs.keys() != ours.keys() or not all(_has_same_units(theirs[path], ours[path]) for path in ours):
        yield f"it acts in {_brief(recorded)}, and the env in {_brief(own.space)}"


def other_settings(recorded: Tree, own: EnvSettings, keys: Collection[str]) -> Iterator[str]:
    """Which of these keys of `env` had another value when the data was recorded, as far as `recorded` has them."""
    for key, ours in own.model_dump(include={*keys}).items():
        if (theirs := recorded.get(key, ours)) != ours:
            yield f"it has env.{key}={written(theirs)}, not {written(ours)}"


def step_length_keys(env: EnvSettings) -> tuple[str, ...]:
    """The keys that say how much happens in a step. No space shows that, and without an env it does not matter."""
    return () if env.is_absent else ("action_repeat", "frame_skip")


def _has_same_units(one: spaces.Space, other: spaces.Space) -> bool:
    if not _is_alike(one, other):
        return False
    if isinstance(one, spaces.Box) and isinstance(other, spaces.Box):
        return np.allclose(one.low, other.low, atol=0) and np.allclose(one.high, other.high, atol=0)
    return True


def _is_alike(one: spaces.Space, other: spaces.Space, kind: str = "values") -> bool:
    if one.shape != other.shape:
        return False
    if kind == "image":  # Bytes and floats are on different scales.
        return isinstance(one, spaces.Box) and np.dtype(one.dtype).kind == np.dtype(other.dtype).kind
    return kind == "mask" or _choices(one) == _choices(other)


def _choices(space: spaces.Space) -> list[list[int]] | None:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return [np.ravel(counts).tolist(), np.ravel(space.start).tolist()]
    return [] if isinstance(space, spaces.MultiBinary) else None


def _brief(space: spaces.Space) -> str:
    return " ".join(str(space).split())[:300]
