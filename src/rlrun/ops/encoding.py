"""Encodes observations and decodes actions in tensors, as `rlrun.spaces` does in NumPy.

Compiled steps run this. So it calls none of Gymnasium's or NumPy's Python code, which would count as a user's.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.rollout import Obs
from rlrun.spaces import VECTOR, ActionSpec, Leaf, ObservationSpec


def torch_dtype(dtype: np.dtype | str | None) -> torch.dtype:
    """PyTorch's equivalent of a NumPy dtype."""
    return torch.from_numpy(np.empty(0, dtype)).dtype


def encode(spec: ObservationSpec, arrays: list[Tensor]) -> Obs:
    """One frame, or the env's own stack, from an array [N, ...] for each of `spec.leaves`."""
    if spec.stacked_by_env:
        (leaf,), (stack,) = spec.leaves, arrays
        return {leaf.entry: stack if leaf.channels == "none" else stack.permute(0, 1, 4, 2, 3).flatten(1, 2)}
    encoded = [(leaf.entry, _encode_leaf(leaf, array)) for leaf, array in zip(spec.leaves, arrays, strict=True)]
    obs = {key: torch.cat([tensor for entry, tensor in encoded if entry == key], 1) for key in spec.shapes}
    if VECTOR in obs and spec.visible is not None:
        obs[VECTOR] = obs[VECTOR].index_select(1, torch.tensor(spec.visible, device=arrays[0].device))
    return obs


def _encode_leaf(leaf: Leaf, array: Tensor) -> Tensor:
    if leaf.kind == "one_hot":
        # Each column is 1 when a certain element has a certain value.
        columns = [(i, leaf.starts[i] + choice) for i, count in enumerate(leaf.choices) for choice in range(count)]
        elements, values = np.array(columns).T
        chosen = array.long().reshape(-1, len(leaf.choices)).index_select(1, _constant(elements, array))
        return (chosen == _constant(values, array)).float()
    array = array.to(torch_dtype(leaf.encoded_dtype))
    return (array.movedim(-1, -3) if leaf.channels == "last" else array).reshape(-1, *leaf.encoded_shape)


def decode(spec: ActionSpec, action: Tensor) -> Any:
    """The policy's actions [N, *spec.shape] as members of the env's space: a tensor, or a dict or tuple of them."""
    if spec.kind == "mixed":
        return spec.nest([decode(own, action[:, at].to(torch_dtype(own.dtype))) for _, own, at in spec.parts])
    dtype = torch_dtype(spec.space.dtype)
    if spec.kind == "continuous":
        scale, centre, low, high = (_constant(row, action) for row in (spec.scale, spec.centre, spec.low, spec.high))
        action = (action.double() * scale + centre).maximum(low).minimum(high)
        action = action if dtype.is_floating_point else action.round()
    else:
        action = action + _constant(spec.start, action)
    return action.to(dtype).reshape(spec.env_shape)


def _constant(values: np.ndarray, beside: Tensor) -> Tensor:
    return torch.tensor(values.tolist(), dtype=torch_dtype(values.dtype), device=beside.device)
