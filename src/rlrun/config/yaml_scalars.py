"""Gives the unquoted scalars of a YAML file the types that they would have on the command line.

YAML 1.1 has rules of its own, by which `012` is 10, `1:30` is 90 and `-.5` is text. Only its yes, no, on and off
are kept: a file that says `is_slippery: no` means false, and the string would count as true.
"""

import re
from typing import Any

from rlrun.config.trees import MISSING, Tree, is_under, leaves, merge, nest
from rlrun.errors import Refusal
from rlrun.settings.run import OTHER_RUNS

# Their values are names, so that `run_dir=007` stays 007.
TEXT_KEYS = (
    *("run_dir", "env.id", "tracking", *OTHER_RUNS),
    *("hydra.run", "hydra.sweep", "hydra.job.name", "hydra.job.env_set"),
)
# Overrides for one network, by key.
ROLE_KEYS = ("model.actor", "model.critic", "optimizer.actor", "optimizer.critic", "optimizer.temperature")

# The numbers of Hydra's override grammar, and YAML's .inf and .nan.
_WHOLE, _DIGITS = r"(0|[1-9](_?[0-9]){0,999})", r"[0-9](_?[0-9])*"
_INT = re.compile(rf"[-+]?{_WHOLE}")
_FLOAT = re.compile(rf"[-+]?({_WHOLE}\.?|{_WHOLE}?\.{_DIGITS})([eE][-+]?{_DIGITS})?")
_NOT_FINITE = re.compile(r"[-+]?\.?(inf|nan)", re.IGNORECASE | re.ASCII)
_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None, "???": MISSING}
_YAML_BOOLEANS = {
    spelling(word): flag
    for word, flag in {"yes": True, "on": True, "no": False, "off": False}.items()
    for spelling in (str.lower, str.title, str.upper)
}


class PlainScalar(str):
    """An unquoted YAML scalar. Its type depends on the key that it ends up under, so it is interpreted later."""


def scalar_value(word: str) -> Any:
    """The number, boolean, None or string that Hydra's override grammar would make of this text."""
    if _INT.fullmatch(word):
        return int(word)
    if _FLOAT.fullmatch(word):
        return float(word)
    if _NOT_FINITE.fullmatch(word):
        return float(word.replace(".", ""))
    return _CONSTANTS.get(word.lower(), str(word))


def interpret(value: Any, key: str = "") -> Any:
    """The value that was read at this key, with each `PlainScalar` given its type and each dotted key nested."""
    if isinstance(value, list):
        return [interpret(item, f"{key}.{index}") for index, item in enumerate(value)]
    if isinstance(value, dict):
        return _interpret_dict(value, key)
    if not isinstance(value, PlainScalar):
        return value
    meant = _YAML_BOOLEANS.get(value, scalar_value(value))
    is_text = is_under(key, (*TEXT_KEYS, "defaults")) and meant is not None and meant is not MISSING
    return str(value) if is_text else meant


def _interpret_dict(entries: dict[Any, Any], key: str) -> Tree:
    prefix = f"{key}." if key else ""
    tree = {name: interpret(value, f"{prefix}{name}") for name, value in entries.items()}
    # Deeper down, as in env.kwargs, keys are the user's own, and a dot is a letter like any other.
    if "." in key.removeprefix("hydra.") and key not in ROLE_KEYS:
        return tree
    for name in [name for name in tree if isinstance(name, str) and "." in name]:
        nested = nest(name, tree.pop(name))
        for twice in dict(leaves(nested)).keys() & dict(leaves(tree)).keys():
            raise Refusal(f"{prefix}{twice} is set twice. Delete one of the two.")
        tree = merge(tree, nested)
    return tree


def boolean_words(tree: Tree) -> dict[str, str]:
    """The unquoted yes, no, on and off in a loaded file, by key. On the command line they would be strings."""
    words = {
        key: str(value)
        for key, value in leaves(tree)
        if isinstance(value, PlainScalar) and not is_under(key, TEXT_KEYS)
    }
    return {key: word for key, word in words.items() if word in _YAML_BOOLEANS}
