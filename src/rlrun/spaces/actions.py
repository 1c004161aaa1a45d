"""Converts a policy's actions to members of the env's action space."""

import math
from itertools import cycle
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from rlrun.errors import Refusal
from rlrun.spaces.leaves import Path, walk
from rlrun.spaces.nesting import map_parts, outline, parts_of
from rlrun.spaces.serialise import REVISED, space_from_json, space_to_json

# No action is meant to be this large: such a bound, like a float's limit, is written where there is none.
_AS_GOOD_AS_INFINITE = 1e15
_FEW_NUMBERS = 16
_ARRAY_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)


class ActionPart(NamedTuple):
    """One array of the env's action."""

    path: Path  # the keys and indices that lead to it
    spec: "ActionSpec"
    columns: slice  # where it lies in the policy's form


class ActionSpec:
    """The policy's form of an action, and how it becomes the env's.

    kind            one action                 decoded
    discrete        () int64, from 0           `action + start`
    multi_discrete  (len(choices),) int64      `action + start`
    continuous      (size,) float32            `clip(centre + scale * action, low, high)`, rounded if whole
    mixed           see `MixedActionSpec`, which is what a Dict or a Tuple space gives

    With `legacy`, every finite bound counts as one, however large.
    """

    kind: Literal["discrete", "multi_discrete", "continuous", "mixed"]

    def __new__(cls, space: spaces.Space | None = None, *, legacy: bool = False) -> "ActionSpec":
        return object.__new__(MixedActionSpec if isinstance(space, spaces.Dict | spaces.Tuple) else cls)

    def __init__(self, space: spaces.Space, *, legacy: bool = False) -> None:
        self.space = space
        self._revised = False
        self.choices: tuple[int, ...] = ()
        self.size = 0
        self.bounded = True
        if isinstance(space, spaces.Discrete):
            self.kind, self.choices = "discrete", (int(space.n),)
        elif isinstance(space, spaces.MultiDiscrete):
            self.kind, self.choices = "multi_discrete", tuple(space.nvec.ravel().tolist())
        elif isinstance(space, spaces.MultiBinary):
            self.kind, self.choices = "multi_discrete", (2,) * math.prod(space.shape)
        elif isinstance(space, spaces.Box):
            self.kind, self.size = "continuous", math.prod(space.shape)
            self._read_bounds(space, legacy)
        else:
            raise _unknown_space("The action space", space)
        self.shape: tuple[int, ...] = () if self.kind == "discrete" else (self.size or len(self.choices),)
        self.dtype = np.dtype(np.float32 if self.kind == "continuous" else np.int64)
        self.start = np.ravel(getattr(space, "start", 0)).astype(np.int64)
        self._env_dtype = np.dtype(space.dtype)
        self.env_shape = (-1, *(space.shape or ()))
        self._needs_no_decoding = self.kind == "discrete" and not self.start[0] and space.dtype == self.dtype
        self._is_scalar_box = self.kind == "continuous" and not space.shape

    @property
    def parts(self) -> list[ActionPart]:
        """The arrays of the env's action, in the order of its space."""
        return [ActionPart((), self, slice(None))]

    def nest(self, parts: list[Any]) -> Any:
        """Arrange a value for each of `parts` as the env's space does."""
        return parts[0]

    def _read_bounds(self, space: spaces.Box, legacy: bool) -> None:
        finite = np.ravel(space.bounded_below & space.bounded_above)
        self.low, self.high = (np.ravel(bound).astype(np.float64) for bound in (space.low, space.high))
        if space.low.dtype.kind == "f" and not legacy:
            limit = min(float(np.finfo(space.low.dtype.name).max), _AS_GOOD_AS_INFINITE)
            vast = np.maximum(abs(self.low), abs(self.high)) >= limit
            self._revised, finite = bool((finite & vast).any()), finite & ~vast
        self.bounded = bool(finite.all())
        # Halved first, as the distance between two finite bounds can overflow.
        half_low, half_high = np.where(finite, self.low, -1) / 2, np.where(finite, self.high, 1) / 2
        self.centre, self.scale = half_high + half_low, half_high - half_low
        self._tiled: dict[int, list[np.ndarray]] = {}  # by batch size
        if space.low.dtype.kind in "iu":
            # Past 2**53 a float64 is not exact, and may have been rounded to outside the space.
            self.low = np.where(abs(self.low) < 2**53, self.low, np.nextafter(self.low, np.inf))
            self.high = np.where(abs(self.high) < 2**53, self.high, np.nextafter(self.high, -np.inf))
        self._per_column = np.stack([self.scale, self.centre, self.low, self.high], 1).tolist()

    def random(self, count: int, allowed: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Uniformly random actions in the policy's form, [count, *shape], among those that a mask allows."""
        if self.kind == "continuous":
            return rng.uniform(-1, 1, (count, self.size)).astype(self.dtype)
        priorities = rng.random((count, sum(self.choices))) + (0 if allowed is None else allowed)
        choices = [part.argmax(1) for part in np.split(priorities, np.cumsum(self.choices[:-1], dtype=int), axis=1)]
        return np.stack(choices, 1).reshape(count, *self.shape)

    def decode(self, action: Any) -> Any:
        """Convert one action from the policy's form to a member of `space`, in its dtype and shape."""
        decoded = self.decode_batch(np.asarray(action, self.dtype).reshape(1, *self.shape))
        return decoded[0] if self.kind == "discrete" else decoded[0, ...]

    def decode_batch(self, actions: np.ndarray) -> Any:
        """[B, *shape] to [B, *space.shape]. Raises `ValueError` for NaN or a choice out of range."""
        if self.kind == "continuous":
            decoded = self._scale(actions)
        else:
            self._check_choices(actions)
            if self._needs_no_decoding:
                return actions
            decoded = actions + self.start
        return np.array(decoded, self._env_dtype).reshape(self.env_shape)

    def rows(self, decoded: Any) -> Any:
        """A decoded batch as a sequence of members of `space`."""
        if self._is_scalar_box:  # Its members are arrays with no axes, which plain indexing would not give.
            return [decoded[row, ...] for row in range(len(decoded))]
        return decoded

    def _check_choices(self, actions: np.ndarray) -> None:
        if self.kind == "discrete":
            chosen = actions.tolist()  # quicker than NumPy on a few numbers
            valid = min(chosen) >= 0 and max(chosen) < self.choices[0]
        else:
            valid = ((actions >= 0) & (actions < self.choices)).all()
        if not valid:
            raise ValueError(f"The actions {actions.tolist()}, counted from 0, do not fit {self.space}")

    def _scale(self, actions: np.ndarray) -> np.ndarray | list[float]:
        """[B, size] to the env's values, flat and in float64."""
        if actions.size <= _FEW_NUMBERS:  # The same arithmetic, without NumPy's cost for each call.
            scaled: Any = [
                low if (value := action * scale + centre) < low else high if value > high else value
                for action, (scale, centre, low, high) in zip(actions.ravel().tolist(), cycle(self._per_column))
            ]
            has_nan = any(map(math.isnan, scaled))
        else:
            # Flat and in place: broadcasting and mixed dtypes cost more than the arithmetic.
            scale, centre, low, high = self._tiled.get(len(actions)) or self._tile(len(actions))
            scaled = actions.ravel().astype(np.float64)
            scaled *= scale
            scaled += centre
            scaled = np.minimum(np.maximum(scaled, low), high)
            has_nan = np.isnan(scaled).any()
        if has_nan:
            raise ValueError(f"The actions {actions.tolist()} hold NaN")
        return scaled if self._env_dtype.kind == "f" else np.rint(scaled)

    def _tile(self, batch: int) -> list[np.ndarray]:
        self._tiled[batch] = [np.tile(row, batch) for row in (self.scale, self.centre, self.low, self.high)]
        return self._tiled[batch]

    def to_json(self) -> dict[str, Any]:
        return {"space": space_to_json(self.space, exact_bounds=True)} | ({REVISED: True} if self._revised else {})

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(space_from_json(saved["space"]), legacy=REVISED not in saved)


class MixedActionSpec(ActionSpec):
    """The actions of a Dict or a Tuple space, nested to any depth. Each part is decoded by a spec of its own.

    The policy's form is one row: the `choices` of all the discrete parts, then the `size` numbers of all the Boxes,
    both in the order of the space. It is float32, or int64 if there is no Box.
    """

    def __init__(self, space: spaces.Space, *, legacy: bool = False) -> None:
        """The first release had no mixed actions, so `legacy` changes nothing."""
        self.space, self.kind, self._revised = space, "mixed", False
        specs = {}
        for path, part in walk(space):
            if not isinstance(part, _ARRAY_SPACES):
                raise _unknown_space(f"The action's entry {'.'.join(map(str, path))}", part)
            specs[path] = ActionSpec(part)
        self.choices = tuple(count for spec in specs.values() for count in spec.choices)
        self.size = sum(spec.size for spec in specs.values())
        if not (self.choices or self.size):
            raise Refusal(f"The action space is {space}, which leaves nothing to choose. Give it a part.")
        self.bounded = all(spec.bounded for spec in specs.values())
        self.shape, self.dtype = (len(self.choices) + self.size,), np.dtype(np.float32 if self.size else np.int64)

        self._parts, ends = [], {"choices": 0, "numbers": len(self.choices)}
        for path, spec in specs.items():
            start = ends[group := "choices" if spec.choices else "numbers"]
            ends[group] += math.prod(spec.shape)
            self._parts.append(ActionPart(path, spec, slice(start, ends[group])))
        numbers = iter(range(len(specs)))
        self._nesting = map_parts(lambda _: next(numbers), outline(space))

    @property
    def parts(self) -> list[ActionPart]:
        return self._parts

    def nest(self, parts: list[Any]) -> Any:
        return map_parts(parts.__getitem__, self._nesting)

    def random(self, count: int, allowed: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        actions, start = np.empty((count, *self.shape), self.dtype), 0
        for _, spec, columns in self._parts:
            own = None if allowed is None else allowed[..., start : start + sum(spec.choices)]
            actions[:, columns] = spec.random(count, own, rng).reshape(count, -1)
            start += sum(spec.choices)
        return actions

    def decode(self, action: Any) -> Any:
        return self.rows(self.decode_batch(np.asarray(action, self.dtype).reshape(1, *self.shape)))[0]

    def decode_batch(self, actions: np.ndarray) -> Any:
        """[B, *shape] to a dict or a tuple of arrays [B, ...], as a Gymnasium `VectorEnv` takes them."""
        return self.nest(
            [
                spec.decode_batch(actions[:, columns].astype(spec.dtype).reshape(len(actions), *spec.shape))
                for _, spec, columns in self._parts
            ]
        )

    def rows(self, decoded: Any) -> list[Any]:
        columns = [part.spec.rows(array) for part, array in zip(self._parts, parts_of(decoded), strict=True)]
        return [self.nest(list(row)) for row in zip(*columns, strict=True)]


def _unknown_space(name: str, space: spaces.Space) -> Refusal:
    return Refusal(
        f"{name} is {space}, a {type(space).__name__} space. rlrun acts in Discrete, MultiDiscrete, MultiBinary and "
        "Box, and in a Dict or a Tuple of them: convert it with env.wrappers."
    )
