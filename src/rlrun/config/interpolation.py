"""OmegaConf's ${...} references, resolved once the config is whole."""

import re
from collections.abc import Iterable
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.trees import Tree, is_under, leaves, lookup, map_leaves, written
from rlrun.errors import Refusal

MAX_REFERENCES = 1_000  # followed to resolve one config

_OPENING = r"(?<!\\)((?:\\\\)*\$\{)\s*"  # one that no backslash escapes
_REFERENCE = re.compile(_OPENING + r"(?:oc\.[\w.]+:\s*)?([^\s${},]*)")
_HYDRA_RESOLVER = re.compile(_OPENING + r"hydra:\s*")


class _Key(str):
    """Stands in for a key that is not text, since OmegaConf cannot hold them all."""

    original: Any


def to_omegaconf(config: Tree) -> DictConfig:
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


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {getattr(key, "original", key): _decoded(inner) for key, inner in value.items()}
    return [_decoded(inner) for inner in value] if isinstance(value, list | tuple) else value


def escaped(value: Any) -> Any:
    """What resolves to exactly this value, even if its texts look like references."""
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


def interpolate(config: Tree, keys: Iterable[Any] | None = None, cache: Tree | None = None) -> Tree:
    """The values at these keys, by default at all of the top ones.

    Calls that share a `cache` get the same time from ${now:...}.
    """
    values = dict(config) if keys is None else {key: lookup(config, str(key)) for key in keys}
    pending = [key for key in values if any("${" in str(leaf) for _, leaf in leaves(values[key]))]
    if not pending:
        return values
    _refuse_explosion(references(config))
    setup_globals()
    try:
        whole = to_omegaconf(config)
        OmegaConf.get_cache(whole).update(cache or {})
        for key in pending:
            value = OmegaConf.select(whole, str(key))
            values[key] = _decoded(OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value)
    except OmegaConfBaseException as error:
        raise Refusal(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None
    if cache is not None:
        cache.update(OmegaConf.get_cache(whole))
    return values


def _refuse_explosion(found: dict[str, list[str]]) -> None:
    """Follow every reference as OmegaConf would, but only counting. A loop is caught the same way."""
    pending = list(found)
    for _ in range(MAX_REFERENCES):
        if not pending:
            return
        key = pending.pop()
        for target in found[key]:
            pending += [other for other in found if is_under(other, (target,)) or is_under(target, (other,))]
        if len(pending) > MAX_REFERENCES:
            break
    raise Refusal(f"{key}: the config's ${{...}} references loop, or multiply past {MAX_REFERENCES:,}.")
