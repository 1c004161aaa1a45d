"""Converts a policy's actions to members of the env's action space."""

import math
from itertools import cycle
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces

from rlrun.errors import Refusal
from rlrun.spaces.serialise import REVISED, space_from_json, space_to_json

# No action is meant to be this large: such a bound, like a float's limit, is written where there is none.
_AS_GOOD_AS_INFINITE = 1e15
_FEW_NUMBERS = 16


class ActionSpec:
    """The policy's form of an action, and how it becomes the env's.

    kind            one action                 decoded
    discrete        () int64, from 0           `action + start`
    multi_discrete  (len(choices),) int64      `action + start`
    continuous      (size,) float32            `clip(centre + scale * action, low, high)`, rounded if whole

    With `legacy`, every finite bound counts as one, however large.
    """

    kind: Literal["discrete", "multi_discrete", "continuous"]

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
            raise Refusal(
                f"The action space is {space}, a {type(space).__name__} space. rlrun acts in Discrete, "
                "MultiDiscrete, MultiBinary and Box: convert it with env.wrappers."
            )
        self.shape: tuple[int, ...] = () if self.kind == "discrete" else (self.size or len(self.choices),)
        self.dtype = np.dtype(np.float32 if self.kind == "continuous" else np.int64)
        self.start = np.ravel(getattr(space, "start", 0)).astype(np.int64)
        self._env_dtype = np.dtype(space.dtype)
        self.env_shape = (-1, *(space.shape or ()))
        self._needs_no_decoding = self.kind == "discrete" and not self.start[0] and space.dtype == self.dtype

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

    def decode_batch(self, actions: np.ndarray) -> np.ndarray:
        """[B, *shape] to [B, *space.shape]. Raises `ValueError` for NaN or a choice out of range."""
        if self.kind == "continuous":
            decoded = self._scale(actions)
        else:
            self._check_choices(actions)
            if self._needs_no_decoding:
                return actions
            decoded = actions + self.start
        return np.array(decoded, self._env_dtype).reshape(self.env_shape)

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
