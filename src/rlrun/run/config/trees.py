"""Configs as nested dicts, addressed by dotted keys."""

import json
from typing import Any

Tree = dict[str, Any]


def merge(base: Tree, over: Tree) -> Tree:
    """A new tree in which `over` wins. Dicts are merged; everything else, lists too, is replaced."""
    merged = dict(base)
    for key, value in over.items():
        if value == "???" and key in merged:  # OmegaConf's mark for a value that another file supplies
            continue
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def nest(key: str, value: Any) -> Any:
    """`a.b` and 1 give {a: {b: 1}}. An empty key gives the value itself."""
    for part in reversed(key.split(".") if key else []):
        value = {part: value}
    return value


def flatten(tree: Tree, prefix: str = "") -> Tree:
    flat: Tree = {}
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def lookup(tree: Any, key: str, default: Any = None) -> Any:
    for part in key.split("."):
        if not isinstance(tree, dict) or part not in tree:
            return default
        tree = tree[part]
    return tree


def differences(before: Tree, after: Tree) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each dotted key that differs."""
    old, new = ({key: value for key, value in flatten(tree).items() if value != {}} for tree in (before, after))
    return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def is_under(key: str, prefixes: tuple[str, ...]) -> bool:
    return any(key == prefix or key.startswith(f"{prefix}.") for prefix in prefixes)


def written(value: Any) -> str:
    """A setting's value, much as it is typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
