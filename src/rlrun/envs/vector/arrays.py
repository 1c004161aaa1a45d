"""Reads the batches that a vector env returns: arrays or tensors, perhaps inside dicts and tuples."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.spaces import ACTION_MASK, VECTOR, Misfit, Observation, ObservationSpec
from rlrun.spaces.leaves import Leaf


def to_numpy(batch: Any) -> Any:
    """The same structure with a NumPy array for each tensor. It may share memory with `batch`."""
    if type(batch) is np.ndarray:
        return batch
    if isinstance(batch, Mapping):
        return {key: to_numpy(part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(to_numpy, batch))
    if (torch := sys.modules.get("torch")) and isinstance(batch, torch.Tensor):
        return (batch.float() if batch.dtype == torch.bfloat16 else batch).numpy(force=True)
    return batch


def device_of(batch: Any) -> Any:
    """The device of the first torch tensor in `batch`, or None if it has none."""
    if isinstance(batch, Mapping | tuple):
        parts = batch.values() if isinstance(batch, Mapping) else batch
        return next((device for part in parts if (device := device_of(part)) is not None), None)
    torch = sys.modules.get("torch")
    return batch.device if torch and isinstance(batch, torch.Tensor) else None


def one_for_each_env(values: Any, name: str, num_envs: int, dtype: type) -> np.ndarray:
    """A step's rewards or flags as a new array [B]. Raises `Misfit` if they are anything else."""
    array = np.asarray(to_numpy(values))
    if array.size != num_envs or array.dtype.kind not in "biuf":
        raise Misfit(f"{name} must hold one number for each of the {num_envs} envs, not {values!r:.100}")
    return array.reshape(num_envs).astype(dtype)


def observation_row(batch: Any, space: spaces.Space, index: int) -> Any:
    """One env's observation out of a batch. `space` is that of one env."""
    if isinstance(batch, list) or getattr(batch, "dtype", None) == np.dtype(object):  # an entry for each env
        return to_numpy(batch[index])
    if isinstance(space, spaces.Dict):
        return {key: observation_row(batch[key], part, index) for key, part in space.items() if key in batch}
    if isinstance(space, spaces.Tuple):
        return tuple(observation_row(each, part, index) for each, part in zip(batch, space, strict=True))
    return batch[index]


def info_row(info: Any, index: int, keys: Iterable[str] | None = None) -> dict[str, Any]:
    """One env's entries of a batched info, or those among `keys`. An entry `_key` says which envs have `key`."""
    if not isinstance(info, Mapping):  # a dict for each env
        return dict(to_numpy(info[index]) or {})
    row = {}
    for key in info if keys is None else filter(info.__contains__, keys):
        if str(key).startswith("_") or (f"_{key}" in info and not info[f"_{key}"][index]):
            continue
        if isinstance(value := info[key], Mapping):
            row[key] = info_row(value, index)
        else:
            is_batch = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
            row[key] = to_numpy(value[index] if is_batch and index < len(value) else value)
    return row


def encode_batch(spec: ObservationSpec, batch: Any, num_envs: int) -> Observation:
    """Encode a batch of raw observations as frames [B, ...], as `spec.encode` does one. They may share its memory."""
    parts: dict[str, list[np.ndarray]] = {}
    for leaf in spec.leaves:
        parts.setdefault(leaf.entry, []).append(_encode_leaf(leaf, batch, num_envs))
    frames = {key: each[0] if len(each) == 1 else np.concatenate(each, 1) for key, each in parts.items()}
    if spec.visible is not None:
        frames[VECTOR] = frames[VECTOR][:, spec.visible]
    if ACTION_MASK in frames:
        frames[ACTION_MASK] = frames[ACTION_MASK] != 0
    return {key: frames[key] for key in spec.shapes}


def _encode_leaf(leaf: Leaf, batch: Any, num_envs: int) -> np.ndarray:
    if type(batch) is np.ndarray and batch.shape == (num_envs, *leaf.shape) and batch.dtype.kind in "biuf":
        values = batch
    else:
        values = replace(leaf, shape=(num_envs, *leaf.shape)).pick(batch)
    if leaf.kind == "one_hot":
        chosen = values.reshape(num_envs, -1).astype(np.int64) - leaf.starts
        if ((chosen < 0) | (chosen >= leaf.choices)).any():
            raise Misfit(f"The observations hold a choice outside their Discrete space: {values!r:.200}")
        columns = np.zeros((num_envs, *leaf.encoded_shape), np.float32)
        np.put_along_axis(columns, chosen + np.cumsum((0, *leaf.choices[:-1])), 1, axis=1)
        return columns
    if leaf.channels == "last":
        values = np.moveaxis(values, -1, -3)
    return values.reshape(num_envs, *leaf.encoded_shape)
