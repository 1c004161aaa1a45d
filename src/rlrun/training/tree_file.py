"""A tree of tensors, arrays and plain values in one safetensors file: no pickle, so loading runs no code."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from rlrun.errors import Refusal, RunFailure
from rlrun.files import write_atomically

FORMAT_VERSION = 1


class DamagedFile(RunFailure):
    """A checkpoint file is missing, cannot be parsed, or fails its checksum."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged or missing ({cause}).")


def save_tree(path: Path, tree: Any) -> None:
    """Write a tree atomically, with a checksum.

    Arrays become the file's tensors, named by their place in the tree; the rest is JSON in its header.
    """
    arrays: dict[str, np.ndarray] = {}
    skeleton = json.dumps(_strip(tree, "", arrays))
    metadata = {"format_version": str(FORMAT_VERSION), "tree": skeleton, "crc32": _checksum(skeleton, arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load_plain_values(path: Path) -> Any:
    """The tree with None for each array, read from the file's header alone: quickly, unchecked, and without torch."""
    try:
        with safe_open(path, framework="numpy") as file:
            return _fill(json.loads(file.metadata()["tree"]), None)
    except (OSError, SafetensorError, KeyError, ValueError, TypeError) as error:
        raise DamagedFile(path, error) from None


def load_tree(path: Path) -> Any:
    """Read what `save_tree` wrote, or raise `DamagedFile`. A file of a newer format is refused."""
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version, skeleton, checksum = int(metadata["format_version"]), metadata["tree"], metadata["crc32"]
    except (OSError, SafetensorError, KeyError, ValueError, TypeError) as error:
        raise DamagedFile(path, error) from None
    if version > FORMAT_VERSION:
        raise Refusal(f"{path} has format version {version}; this rlrun reads up to {FORMAT_VERSION}. Upgrade rlrun.")
    if checksum != _checksum(skeleton, arrays):
        raise DamagedFile(path, "its checksum does not match")
    return _fill(json.loads(skeleton), arrays)


def _checksum(skeleton: str, arrays: dict[str, np.ndarray]) -> str:
    crc = zlib.crc32(skeleton.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return str(crc)


def _strip(node: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    """The tree as JSON, in which every container and array is a {kind: content} pair."""
    import torch  # Not at the top, for `load_plain_values`.

    if isinstance(node, torch.Tensor | np.ndarray):
        name = place if place not in arrays else f"{place}#{len(arrays)}"
        is_tensor = isinstance(node, torch.Tensor)
        arrays[name] = np.asarray(node.detach().cpu().numpy() if isinstance(node, torch.Tensor) else node, order="C")
        return {"tensor" if is_tensor else "array": name}
    prefix = f"{place}/" if place else ""
    if isinstance(node, dict):
        return {"dict": [[key, _strip(child, f"{prefix}{key}", arrays)] for key, child in node.items()]}
    if isinstance(node, list | tuple):
        return {"list": [_strip(child, f"{prefix}{i}", arrays) for i, child in enumerate(node)]}
    if isinstance(node, np.generic):
        return node.item()
    if node is None or isinstance(node, str | int | float):
        return node
    raise RunFailure(
        f"A checkpoint cannot hold the {type(node).__name__} at {place}. State must be made of dicts, lists, "
        "tensors, numpy arrays, numbers and strings."
    )


def _fill(node: Any, arrays: dict[str, np.ndarray] | None) -> Any:
    match node:
        case {"tensor": name} if arrays:
            import torch

            return torch.from_numpy(arrays[name])
        case {"array": name} | {"tensor": name}:
            return arrays[name] if arrays else None
        case {"dict": pairs}:
            return {key: _fill(child, arrays) for key, child in pairs}
        case {"list": children}:
            return [_fill(child, arrays) for child in children]
    return node
