"""Parses one override and applies it to a config. The syntax is Hydra's, with less need for quotes."""

import re
from collections.abc import Sequence
from typing import Any

from rlrun.config.assignments import Assignment
from rlrun.config.hydra_adapter import Glob, Override, Sweep, quoted, try_parse, with_value
from rlrun.config.trees import ABSENT, Tree, depth, flatten, is_under, leaves, lookup, merge, replaced, same, written
from rlrun.config.yaml_files import MAX_DEPTH, load
from rlrun.config.yaml_scalars import ROLE_KEYS, TEXT_KEYS, interpret
from rlrun.errors import Refusal, suggest

# They take keys of any name, with or without Hydra's `+`.
OPEN_KEYS = ("env.kwargs", "env.wrappers", "callbacks", "tracking.tags", *ROLE_KEYS, "hydra")
_DICTS_OF_TEXTS = ("tracking", "tracking.tags", "hydra.job.env_set")
_HYDRA_SYNTAX = re.compile(r"""^(['"\[{]|null$)|\$\{""")
_UNDECODED_BYTE = re.compile("[\ud800-\udfff]")


def key_of(text: str) -> str:
    """The key of an override, without its `+` or `~`."""
    return text.partition("=")[0].lstrip("+~")


def parse_override(text: str, sweeping: bool = False) -> Override:
    """Parse `key=value`. Several values, as in `seed=1,2`, are refused unless `sweeping`.

    A value that Hydra's grammar rejects is read as YAML if it is a list or a dict (such as JSON), else as a string.
    """
    if isinstance(text, Assignment):
        return with_value(parse_override(f"{text.key}=0"), text.value)
    key, equals, value = text.partition("=")
    if not equals and not key.startswith("~"):
        raise Refusal(f"{text} is neither a command nor a key=value override. See `rlrun --help`.")
    if _UNDECODED_BYTE.search(text):
        raise Refusal(f"{text!a} is not UTF-8 text. Type it in a terminal that is set to UTF-8.")
    is_text_key = is_under(key.lstrip("+"), TEXT_KEYS)
    is_name = is_text_key and not _HYDRA_SYNTAX.search(value)
    as_text = f"{key}={quoted(value)}"
    attempts = [as_text] if is_name and not (sweeping and "," in value) else [text, as_text]
    if sweeping and "," in value and not _HYDRA_SYNTAX.search(value):
        attempts.insert(0 if is_name else 1, f"{key}={','.join(map(quoted, value.split(',')))}")
    for attempt in attempts:
        if (override := try_parse(attempt)) is None:
            continue
        if override.is_sweep_override() and not sweeping:
            raise Refusal(f"{text} gives several values. Add -m to run each, or write a list as [{value}].")
        if not override.is_sweep_override() and any(
            isinstance(leaf, Sweep | Glob) for _, leaf in leaves(override.value())
        ):
            raise Refusal(f"{text}: a sweep cannot stand inside a list or a dict. Sweep whole ones, as in [1],[2].")
        is_name_in_brackets = is_text_key and key.lstrip("+") not in _DICTS_OF_TEXTS
        if attempt == as_text and value.startswith(("[", "{")) and not is_name_in_brackets:
            return with_value(override, _read_as_yaml(override.key_or_group, value))
        return override
    raise Refusal(f"{key} is not a valid key. Keys look like algo.gamma.")


def _read_as_yaml(key: str, value: str) -> Any:
    try:
        return interpret(load(f"value: {value}", key)["value"], key)
    except Refusal as refusal:
        cause = str(refusal).partition(": ")[2]
        raise Refusal(
            f"{key}={value[:100]} cannot be read as a list or a dict: {cause} For a text, write \"{key}='...'\"."
        ) from None


def apply_overrides(config: Tree, overrides: Sequence[Override], notes: list[str]) -> Tree:
    """The config with the overrides applied in order. Each choice made for the user adds a line to `notes`."""
    for override in overrides:
        key = override.key_or_group
        if key in ("hydra.run.dir", "hydra.sweep.dir") and "run_dir" in config:
            config = config | {"run_dir": None}  # They name the same folder, and the later override wins.
        if widths := re.fullmatch(r"(model\.(?:actor\.|critic\.)?hidden)\.\d+", key):
            config = _with_widths(config, widths[1], notes)
        config = apply_override(config, override)
    return config


def _with_widths(config: Tree, key: str, notes: list[str]) -> Tree:
    """A list in place of `auto`, so that one of its items can be changed."""
    if isinstance(lookup(config, key), list):
        return config
    if not isinstance(widths := lookup(config, "model.hidden"), list):
        sees_images = lookup(config, "env.game") or lookup(config, "env.pixels")
        name = lookup(config, "model.name")
        has_convolutions = name == "cnn" or (sees_images and name not in ("mlp", "encoder"))
        widths = [512] if has_convolutions else lookup(config, "algo.default_model.hidden")
        notes.append(f"{key} is auto, and one of its items is set, so it starts from {written(widths)}.")
    return replaced(config, key, widths)


def apply_override(config: Tree, override: Override) -> Tree:
    """The config with one key set, added or removed. An unknown key is refused."""
    key, value = override.key_or_group, override.value()
    if override.package is not None:
        raise Refusal(f"{key}@{override.package}: {key} is not a config group, and only a group takes an @package.")
    if key.count(".") + depth(value) >= MAX_DEPTH:
        raise Refusal(f"{key[:100]}: a config may be nested {MAX_DEPTH} levels deep at most.")
    _require_items(config, key)
    old = lookup(config, key, ABSENT)
    if override.is_delete():
        parent_key = key.rpartition(".")[0]
        if old is ABSENT or not (is_under(parent_key, OPEN_KEYS) or isinstance(lookup(config, parent_key), list)):
            raise Refusal(f"~{key}: only an entry of env.kwargs or the like can be removed. Try {key}=null.")
        if value is not None and not same(value, old):
            raise Refusal(f"~{key}={written(value)}: its value is {written(old)}. Write ~{key} to remove it.")
        return replaced(config, key, ABSENT)
    if key == "hydra" and not isinstance(value, dict):
        raise Refusal(f"hydra={written(value)} must hold keys. `rlrun --cfg hydra` shows them.")
    if old is ABSENT and not (override.is_add() or override.is_force_add() or is_under(key, OPEN_KEYS)):
        raise unknown_key(key, config)
    return replaced(config, key, merge(old, value) if isinstance(old, dict) and isinstance(value, dict) else value)


def _require_items(config: Tree, key: str) -> None:
    """Refuse a key that indexes past the end of a list."""
    for dot in re.finditer(r"\.([^.]+)", key):
        list_key = key[: dot.start()]
        if isinstance(items := lookup(config, list_key), list) and lookup(items, dot[1], ABSENT) is ABSENT:
            raise Refusal(
                f"{key}: {list_key} is the list {written(items)[:100]}, which has no item {dot[1]}. "
                f"Items count from 0. To add one, give the whole list: {list_key}=[...]."
            )


def unknown_key(key: str, config: Tree) -> Refusal:
    """A refusal naming the nearest valid key: one of the same name elsewhere, else a similar one."""
    others = [known for known in [*flatten(config), *map(str, config)] if known != key]
    valid = [known for known in others if is_under(known, ("hydra",)) == key.startswith("hydra.")]
    section, _, name = key.rpartition(".")
    namesakes = sorted({known for known in valid if known.rpartition(".")[2] == name}, key=len)
    siblings = [known for known in valid if known.rpartition(".")[0] == section]
    option = lookup(config, f"{section}.name")
    owner = f" of {section}={option}" if option else ""
    advice = f"Did you mean {' or '.join(namesakes[:2])}?" if namesakes else suggest(key, siblings or valid)
    if section == "env" and lookup(config, "env._target_"):
        advice += f" An argument of env._target_ is given as env.kwargs.{name}=..."
    elif lookup(config, f"{section}._target_"):
        advice += f" A new key for your own class is added with +{key}=..."
    return Refusal(f"{key} is not a key{owner}. {advice}")
