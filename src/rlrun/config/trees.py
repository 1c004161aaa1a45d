"""Configs as nested dicts, addressed by dotted keys."""

import json
from collections.abc import Callable, Iterator
from typing import Any

Tree = dict[str, Any]


class _Missing(str):
    """The type of `MISSING`, which tells it apart from the string ???."""


MISSING = _Missing("???")  # a file's mark for a value that another file, or the command line, must give
ABSENT: Any = object()  # in place of a key that is not there, where None would be a value


def merge(base: Tree, over: Tree) -> Tree:
    """A new tree in which `over` wins. Dicts are merged; everything else, lists too, is replaced."""
    merged = dict(base)
    for key, value in over.items():
        if value is MISSING and key in merged:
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
    """The tree as a flat dict with dotted keys. Lists and empty dicts are values."""
    flat: Tree = {}
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar with its dotted key, including the items of lists."""
    if not isinstance(value, dict | list):
        yield key, value
        return
    for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, f"{key}.{written(part)}" if key else written(part))


def depth(value: Any) -> int:
    """How many levels of dicts and lists a value has. A scalar has none."""
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """A copy with `convert` applied to every scalar."""
    if isinstance(value, dict):
        return {key: map_leaves(convert, inner) for key, inner in value.items()}
    return [map_leaves(convert, inner) for inner in value] if isinstance(value, list) else convert(value)


def entry_named(container: Any, part: str) -> Any:
    """The index or key that one part of a dotted key names, or ABSENT. `0` also names the key that is the number 0."""
    if isinstance(container, list):
        return next((index for index in range(len(container)) if str(index) == part), ABSENT)
    if isinstance(container, dict):
        return part if part in container else next((key for key in container if written(key) == part), ABSENT)
    return ABSENT


def lookup(tree: Any, key: str, default: Any = None) -> Any:
    """The value at a dotted key such as `model.hidden.0`, or `default`."""
    for part in key.split("."):
        if (entry := entry_named(tree, part)) is ABSENT:
            return default
        tree = tree[entry]
    return tree


def replaced(tree: Any, key: str, value: Any) -> Any:
    """A new tree with this value at a dotted key, or without the key if the value is ABSENT."""
    part, _, rest = key.partition(".")
    copy: Any = tree.copy() if isinstance(tree, dict | list) else {}
    if (entry := entry_named(copy, part)) is ABSENT:
        if value is ABSENT:
            return tree
        is_numbered = copy and all(type(other) is int for other in copy)
        return copy | {int(part) if is_numbered and part.isdecimal() else part: nest(rest, value)}
    if rest or value is not ABSENT:
        copy[entry] = replaced(copy[entry], rest, value) if rest else value
    else:
        del copy[entry]
    return copy


def same(one: Any, other: Any) -> bool:
    """Equality that respects types: nan equals nan, but 1 equals neither 1.0 nor true. Key order is ignored."""
    if isinstance(one, dict) and isinstance(other, dict):
        ours, theirs = ({repr(key): value for key, value in tree.items()} for tree in (one, other))
        return ours.keys() == theirs.keys() and all(same(ours[key], theirs[key]) for key in ours)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return repr(one) == repr(other)


def differences(before: Tree, after: Tree) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each dotted key that differs. A key that is not there has None."""
    found: dict[str, tuple[Any, Any]] = {}
    for key in before | after:
        old, new = before.get(key, ABSENT), after.get(key, ABSENT)
        if same(old, new):
            continue
        sections: list[Any] = [{} if value is ABSENT else value for value in (old, new)]
        if any(sections) and all(isinstance(tree, dict) and all(map(_is_name, tree)) for tree in sections):
            found |= {f"{key}.{inner}": change for inner, change in differences(*sections).items()}
        else:
            found[written(key)] = before.get(key), after.get(key)
    return found


def _is_name(key: Any) -> bool:
    """Whether it can be one part of a dotted key."""
    return isinstance(key, str) and "." not in key


def is_under(key: str, prefixes: tuple[str, ...]) -> bool:
    """Whether a dotted key is one of the prefixes, or lies below one."""
    return any(key == prefix or key.startswith(f"{prefix}.") for prefix in prefixes)


def written(value: Any) -> str:
    """A value as text, much as it is typed on the command line."""
    return value if isinstance(value, str) else _literal(value)


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{','.join(f'{_literal(key)}:{_literal(inner)}' for key, inner in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool | None) else str(value)


def json_safe(value: Any) -> Any:
    """A setting as it is or, if JSON cannot hold it (infinity, for one), as it is typed on the command line."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (ValueError, TypeError):
        return written(value)
