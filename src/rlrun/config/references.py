"""OmegaConf's `${...}` syntax: finding references, escaping them, and converting a config to OmegaConf and back."""

import re
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rlrun.config.trees import Tree, leaves, map_leaves, written

_OPENING = r"(?<!\\)((?:\\\\)*\$\{)\s*"  # one that no backslash escapes
_REFERENCE = re.compile(_OPENING + r"(?:oc\.[\w.]+:\s*)?([^\s${},]*)")
_HYDRA_RESOLVER = re.compile(_OPENING + r"hydra:\s*")


class _Key(str):
    """Stands in for a key that is not a string, since OmegaConf cannot hold every kind."""

    original: Any


def to_omegaconf(config: Tree) -> DictConfig:
    """The config as a `DictConfig`, in which `${hydra:KEY}` refers to the config's own `hydra` node."""
    return OmegaConf.create(_encoded(config))


def _encoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {_key_for(key, value): _encoded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_encoded(inner) for inner in value]
    # Hydra's resolver reads a global that belongs to the program that calls rlrun, so its node is read directly.
    return _HYDRA_RESOLVER.sub(r"\1hydra.", str(value)) if isinstance(value, str) else value


def _key_for(key: Any, siblings: Tree) -> str:
    if isinstance(key, str):
        return key
    name = _Key(f"\0{written(key)}" if written(key) in siblings else written(key))
    name.original = key
    return name


def with_original_keys(value: Any) -> Any:
    """Undo what `to_omegaconf` did to the keys that are not strings."""
    if isinstance(value, dict):
        return {getattr(key, "original", key): with_original_keys(inner) for key, inner in value.items()}
    return [with_original_keys(inner) for inner in value] if isinstance(value, list | tuple) else value


def escaped(value: Any) -> Any:
    """The value with each `${` escaped, so that interpolation gives it back unchanged."""
    return map_leaves(lambda leaf: re.sub(r"(\\*)\$\{", r"\1\1\\${", leaf) if type(leaf) is str else leaf, value)


def references(config: Tree) -> dict[str, list[str]]:
    """The dotted keys that each value refers to."""
    texts = {key: _encoded(text) for key, text in leaves(config) if isinstance(text, str) and "${" in text}
    found = {key: [_absolute(target, key) for _, target in _REFERENCE.findall(text)] for key, text in texts.items()}
    return {key: targets for key, targets in found.items() if targets}


def _absolute(target: str, key: str) -> str:
    relative = target.lstrip(".")
    parents = key.split(".")[: len(relative) - len(target)] if relative != target else []
    return ".".join([*parents, *re.findall(r"[^.\[\]]+", relative)])
