"""Gymnasium spaces as strict JSON, so that a saved policy needs neither pickle nor the env's code."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.spaces.leaves import is_text

# Marks a saved spec that the first release would have read otherwise. One without it is read as that release did.
REVISED = "revised"

_LONGEST_BOUNDS = 1024


def are_legacy(saved_spaces: dict[str, Any]) -> bool:
    """Whether a run's envs must be read as the first release read them, given its saved specs by name."""
    return not any(REVISED in spec for spec in saved_spaces.values())


def space_to_json(space: spaces.Space, *, exact_bounds: bool) -> dict[str, Any]:
    """Describe a space in JSON. Without `exact_bounds`, a large Box keeps only its widest bounds."""
    match space:
        case spaces.Box():
            low, high = space.low, space.high
            if not exact_bounds and low.size > _LONGEST_BOUNDS:
                low, high = low.min(keepdims=True), high.max(keepdims=True)
            return {
                "type": "Box",
                "shape": list(space.shape),
                "dtype": str(space.dtype),
                "low": _bound_to_json(low),
                "high": _bound_to_json(high),
                "bounded_below": _bound_to_json(space.bounded_below) if exact_bounds else None,
                "bounded_above": _bound_to_json(space.bounded_above) if exact_bounds else None,
            }
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            nvec, start = space.nvec.tolist(), space.start.tolist()
            return {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": str(space.dtype)}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [space_to_json(part, exact_bounds=exact_bounds) for part in space]}
        case spaces.Dict():
            parts = [[key, space_to_json(part, exact_bounds=exact_bounds)] for key, part in space.items()]
            return {"type": "Dict", "parts": parts}
    # The agent does not see any other space: it is text, or hidden, or it would have been refused.
    return {"type": "text" if is_text(space) else "hidden"}


def space_from_json(saved: dict[str, Any]) -> spaces.Space:
    """Rebuild the space that `space_to_json` described."""
    match saved["type"]:
        case "Box":
            return _box_from_json(saved)
        case "Discrete":
            # Older Gymnasium versions know only int64, and take no such argument.
            dtype = {} if saved["dtype"] == "int64" else {"dtype": saved["dtype"]}
            return spaces.Discrete(saved["n"], start=saved["start"], **dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(saved["nvec"], dtype=saved["dtype"], start=saved["start"])
        case "MultiBinary":
            return spaces.MultiBinary(saved["n"])
        case "Tuple":
            return spaces.Tuple(space_from_json(part) for part in saved["parts"])
        case "Dict":
            return spaces.Dict([(key, space_from_json(part)) for key, part in saved["parts"]])
    return spaces.Space(dtype=str if saved["type"] == "text" else None)


def _bound_to_json(bound: np.ndarray) -> list[Any]:
    """One number where all are alike. Infinity, which JSON lacks, is written as text."""
    values = np.ravel(bound)
    if (values == values[:1]).all():
        values = values[:1]
    return [str(value) if value in (np.inf, -np.inf) else value for value in values.tolist()]


def _box_from_json(saved: dict[str, Any]) -> spaces.Box:
    def read(key: str, dtype: Any) -> np.ndarray:
        values = [float(value) if isinstance(value, str) else value for value in saved[key]]
        return np.resize(np.array(values, dtype), saved["shape"])

    box = spaces.Box(read("low", saved["dtype"]), read("high", saved["dtype"]), dtype=saved["dtype"])
    # A Box of integers holds an infinite bound as the dtype's limit, and says so only here.
    for key in ("bounded_below", "bounded_above"):
        if saved[key] is not None:
            setattr(box, key, read(key, bool))
    return box
