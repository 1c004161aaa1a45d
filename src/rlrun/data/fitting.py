"""Compares the spaces of recorded data with those of an env."""

from collections.abc import Iterator

import numpy as np
from gymnasium import spaces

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
