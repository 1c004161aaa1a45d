"""How each part of a raw observation maps to an entry of the encoded one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlrun.errors import Refusal, suggest

Observation = dict[str, np.ndarray]
Path = tuple[str | int, ...]

VECTOR = "vector"
IMAGE = "image"
ACTION_MASK = "action_mask"

_MOST_COLOURS = 4  # an axis this short is taken for channels
_SMALLEST_GREY_IMAGE = 16  # a matrix of bytes with a shorter side is a board or a table


class Misfit(ValueError):
    """An env returned something that does not fit its declared spaces, or Gymnasium's API."""


@dataclass(frozen=True)
class Leaf:
    """One array of a raw observation. The leaves of the vector entry are joined in their order.

    kind      encoding
    values    flattened
    one_hot   flattened; element `i` becomes `choices[i]` columns, with a 1 at `value - starts[i]`
    image     the channel axis goes first, or is added where `channels` is "none"; a stack's frames are joined along it
    mask      flattened, and true where not zero
    """

    path: Path  # the keys and indices that lead to it
    entry: str
    kind: Literal["values", "one_hot", "image", "mask"]
    shape: tuple[int, ...]  # as the env gives it
    dtype: str  # likewise
    choices: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    channels: str = "none"  # or "first" or "last"
    scale: float = 1.0  # brings an image's pixels to about 0..1; the network applies it

    @cached_property
    def encoded_shape(self) -> tuple[int, ...]:
        if self.kind == "one_hot":
            return (sum(self.choices),)
        if self.kind != "image":
            return (math.prod(self.shape),)
        sides = self.shape[-3:-1] if self.channels == "last" else self.shape[-2:]
        return (math.prod(self.shape) // math.prod(sides), *sides)

    @property
    def encoded_dtype(self) -> np.dtype:
        if self.kind == "mask":
            return np.dtype(bool)
        return np.dtype(np.uint8 if self.kind == "image" and self.dtype in ("uint8", "bool") else np.float32)

    def encode(self, raw: Any) -> np.ndarray:
        """This leaf of a whole raw observation, in `encoded_shape`. It may share memory with `raw`."""
        value = self.pick(raw)
        if self.kind == "one_hot":
            return self._one_hot(value)
        if self.channels == "last":
            value = value.transpose(2, 0, 1) if value.ndim == 3 else value.transpose(0, 3, 1, 2)
        return value.reshape(self.encoded_shape)

    def pick(self, raw: Any) -> np.ndarray:
        """This leaf of a whole raw observation, as the env gave it."""
        try:
            for key in self.path:
                raw = raw[key]
        except (LookupError, TypeError):
            raise Misfit(f"{_name(self.path)} is missing, though its space declares it") from None
        value = np.asarray(raw)
        if value.dtype.kind not in "biuf":
            raise Misfit(f"{_name(self.path)} should be numbers of shape {self.shape}, not {raw!r:.200}")
        if value.shape != self.shape and not value.size == math.prod(self.shape) == 1:
            raise Misfit(f"{_name(self.path)} has shape {value.shape}, but should have {self.shape}")
        return value

    def _one_hot(self, value: np.ndarray) -> np.ndarray:
        columns = np.zeros(self.encoded_shape, np.float32)
        offset = 0
        for chosen, count, start in zip(value.ravel().tolist(), self.choices, self.starts, strict=True):
            if not start <= chosen < start + count:
                raise Misfit(f"{_name(self.path)} holds {chosen}, outside {start}..{start + count - 1}")
            columns[offset + int(chosen) - start] = 1
            offset += count
        return columns


def find_leaves(
    space: spaces.Space, hidden: Sequence[str], channels: str, *, legacy: bool = False
) -> tuple[list[Leaf], list[str]]:
    """The leaves that the agent sees, and notes on the choices made. `hidden` holds dotted paths.

    With `legacy`, a stack of colour frames and a mask in several parts are read as plain numbers.
    """
    parts = dict(walk(space, (), hidden))
    keys = {_dotted(path[:depth]) for path in parts for depth in range(1, len(path) + 1)}
    for key in hidden:
        if key not in keys:
            way_out = suggest(key, keys) if keys else "It has no keys: give indices, as in env.hide=[1,3]."
            raise Refusal(f"env.hide names {key}, which the observation does not have. {way_out}")

    leaves: list[Leaf] = []
    notes: list[str] = []
    for path, part in parts.items():
        if _dotted(path) in hidden:
            continue
        if is_text(part):
            notes.append(f"{_name(path)} is text, which the agent does not see.")
        else:
            leaves.append(_describe(part, path, channels, notes, legacy))
    return leaves, notes


def is_text(space: spaces.Space) -> bool:
    """Whether a space holds text. It goes by dtype, because MiniGrid's mission space is not a `Text`."""
    return space.dtype is not None and space.dtype.kind == "U"


def walk(space: spaces.Space, path: Path = (), hidden: Sequence[str] = ()) -> Iterator[tuple[Path, spaces.Space]]:
    """Each innermost part of a space, with the keys and indices that lead to it."""
    if _dotted(path) in hidden or not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
        yield from walk(part, (*path, key), hidden)


def _describe(space: spaces.Space, path: Path, channels: str, notes: list[str], legacy: bool) -> Leaf:
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        hide = f"leave it out with env.hide=[{_dotted(path)}], or " if path and isinstance(path[-1], str) else ""
        raise Refusal(
            f"{_name(path)} is {space}, a {type(space).__name__} space. rlrun reads Box, "
            f"Discrete, MultiDiscrete, MultiBinary, Tuple and Dict: {hide}convert it with env.wrappers."
        )
    shape, dtype = tuple(int(side) for side in space.shape or ()), str(space.dtype)
    if (path[-1:] == (ACTION_MASK,) and shape) or (ACTION_MASK in path[:-1] and not legacy):
        return Leaf(path, ACTION_MASK, "mask", shape, dtype)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        starts = np.ravel(space.start).tolist()
        return Leaf(path, VECTOR, "one_hot", shape, dtype, tuple(choices), tuple(starts))

    grey = len(shape) == 2 and dtype == "uint8" and min(shape) >= _SMALLEST_GREY_IMAGE
    is_stack = len(shape) == 4 and not legacy
    if not isinstance(space, spaces.Box) or not (grey or len(shape) == 3 or is_stack):
        if len(shape) > 4:
            notes.append(f"{_name(path)}, of shape {shape}, has too many axes for an image, and is read as a vector.")
        return Leaf(path, VECTOR, "values", shape, dtype)
    if grey:
        channels = "none"
    elif channels == "auto":
        channels, sure = _guess_channels(*shape[-3:])
        if not sure:
            other = "first" if channels == "last" else "last"
            notes.append(
                f"{_name(path)}, of shape {shape}, is read as an image with its channels "
                f"{channels}. If that is wrong, set env.channels={other}."
            )
    entry = "_".join([IMAGE, *map(str, path)])
    return Leaf(path, entry, "image", shape, dtype, channels=channels, scale=_pixel_scale(space))


def _guess_channels(first: int, middle: int, last: int) -> tuple[str, bool]:
    """Which end holds the channels, and whether the shape leaves no doubt."""
    shorter = "first" if first < last else "last"
    if (first == middle) != (middle == last):  # pictures are often square
        end = "last" if first == middle else "first"
        return end, end == shorter
    return shorter, min(first, last) <= _MOST_COLOURS < max(first, last)


def _pixel_scale(space: spaces.Box) -> float:
    peak = max(abs(float(space.low.min())), abs(float(space.high.max())))
    # Bounds at the limit of a wide dtype say nothing about the pixels.
    return 1 / peak if 0 < peak <= 2**16 else 1.0


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _name(path: Path) -> str:
    return f"The observation's entry {_dotted(path)}" if path else "The observation"
