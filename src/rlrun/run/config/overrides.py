"""Overrides in Hydra's grammar, read more forgivingly and applied with clearer refusals."""

import functools
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.errors import Refusal, suggest
from rlrun.run.config.trees import Tree, flatten, is_under, lookup, merge, nest
from rlrun.settings.run import OTHER_RUNS

# Their values are names, so that `run_dir=007` stays 007.
_TEXT_KEYS = ("run_dir", "env.id", "tracking", *OTHER_RUNS)
# They take keys of any name, with or without Hydra's `+`.
OPEN_KEYS = (
    "env.kwargs",
    "tracking.tags",
    "model.actor",
    "model.critic",
    "optimizer.actor",
    "optimizer.critic",
    "optimizer.temperature",
    "hydra",
)
_HYDRA_SYNTAX = re.compile(r"""^(['"\[{]|null$)|\$\{""")


@functools.cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def parse_override(text: str, sweeping: bool = False) -> Override:
    """A value that Hydra's grammar rejects (accents, spaces, an equals sign) is taken as text."""
    key, equals, value = text.partition("=")
    if not equals and not key.startswith("~"):
        raise Refusal(f"{text} is neither a command nor a key=value override. See `rlrun --help`.")
    is_name = is_under(key.lstrip("+"), _TEXT_KEYS) and not _HYDRA_SYNTAX.search(value)
    as_text = f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    attempts = [as_text] if is_name and not (sweeping and "," in value) else [text, as_text]
    if sweeping and "," in value and not _HYDRA_SYNTAX.search(value):
        quoted = (QuotedString(part, Quote.single).with_quotes() for part in value.split(","))
        attempts.insert(0 if is_name else 1, f"{key}={','.join(quoted)}")
    for attempt in attempts:
        try:
            override = _parser().parse_override(attempt)
        except (HydraException, RecursionError):
            continue
        if override.is_sweep_override() and not sweeping:
            raise Refusal(f"{text} gives several values. Add -m to run each, or write a list as [{value}].")
        return override
    raise Refusal(f"{key} is not a valid key. Keys look like algo.gamma.")


def apply_override(config: Tree, override: Override) -> Tree:
    key = override.key_or_group
    parent_key, _, name = key.rpartition(".")
    parent = lookup(config, parent_key) if parent_key else config
    exists = isinstance(parent, dict) and name in parent
    if override.is_delete():
        if not (exists and is_under(parent_key, OPEN_KEYS)):
            raise Refusal(f"~{key}: only an entry of env.kwargs or the like can be removed. Try {key}=null.")
        without = {entry: value for entry, value in parent.items() if entry != name}
        return merge(merge(config, nest(parent_key, None)), nest(parent_key, without))
    if not (exists or override.is_add() or override.is_force_add() or is_under(key, OPEN_KEYS)):
        raise unknown_key(key, config)
    return merge(config, nest(key, override.value()))


def unknown_key(key: str, config: Tree) -> Refusal:
    """A refusal naming the nearest valid key: one of the same name elsewhere, else a similar one."""
    valid = [known for known in [*flatten(config), *config] if known != key and not known.startswith("hydra")]
    section, _, name = key.rpartition(".")
    namesakes = sorted({known for known in valid if known.rpartition(".")[2] == name}, key=len)
    siblings = [known for known in valid if known.rpartition(".")[0] == section]
    option = lookup(config, f"{section}.name")
    owner = f" of {section}={option}" if option else ""
    advice = f"Did you mean {' or '.join(namesakes[:2])}?" if namesakes else suggest(key, siblings or valid)
    if lookup(config, f"{section}._target_"):
        advice += f" A new key for your own class is added with +{key}=..."
    return Refusal(f"{key} is not a key{owner}. {advice}")
