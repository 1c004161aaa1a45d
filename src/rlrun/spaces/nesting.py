"""Members of Dict and Tuple spaces, which are dicts and tuples of arrays, nested to any depth."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces


def map_parts(function: Callable[[Any], Any], member: Any) -> Any:
    """The same nesting, with `function` applied to each innermost part in order. A lone array is one part."""
    if isinstance(member, dict):
        return {key: map_parts(function, part) for key, part in member.items()}
    if isinstance(member, tuple):
        return tuple(map_parts(function, part) for part in member)
    return function(member)


def parts_of(member: Any) -> Iterator[Any]:
    """Each innermost part of a member, in order."""
    if isinstance(member, dict | tuple):
        for part in member.values() if isinstance(member, dict) else member:
            yield from parts_of(part)
    else:
        yield member


def as_batch_of_one(member: Any, space: spaces.Space) -> Any:
    """A member of `space` in new arrays of the space's dtypes, each with a first axis of length 1."""
    if isinstance(space, spaces.Dict):
        return {key: as_batch_of_one(member[key], part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(as_batch_of_one(*pair) for pair in zip(member, space.spaces, strict=True))
    return np.array([member], space.dtype)


def outline(space: spaces.Space) -> Any:
    """The nesting of a space's members, with the innermost spaces in the place of their values."""
    if isinstance(space, spaces.Dict):
        return {key: outline(part) for key, part in space.spaces.items()}
    return tuple(map(outline, space.spaces)) if isinstance(space, spaces.Tuple) else space
