"""A command's overrides as a whole: those that choose options, and those that set values."""

import re
from collections.abc import Sequence

from hydra.core.override_parser.types import Override

from rlrun.config.env_ids import looks_like_id
from rlrun.config.library import GROUPS, Choice, Library
from rlrun.config.overrides import apply_override, parse_override
from rlrun.config.trees import Tree, lookup, replaced, written
from rlrun.settings.run import RunSettings


def sort_overrides(library: Library, overrides: Sequence[str]) -> tuple[dict[str, Choice], list[Override]]:
    """Tell choices of options from values."""
    choices: dict[str, Choice] = {}
    values: list[Override] = []
    for text in overrides:
        override = parse_override("preset=none" if text in ("~preset", "preset=null") else text)
        if _chooses(library, override):
            choices[override.get_key_element().lstrip("+~")] = _option_in(override, text)
        else:
            values.append(override)
    if looks_like_id(env := str(choices.get("env", ""))) and env not in library.options("env"):
        values.insert(0, parse_override(f"env.id={env}"))
        choices["env"] = "gym"
    for group, choice in choices.items():
        if choice != "null" or group in GROUPS:
            for option in [choice] if isinstance(choice, str) else choice:
                library.require(group.partition("@")[0], option)
    names_an_id = any(override.key_or_group == "env.id" for override in values)
    if names_an_id and not choices.keys() & {"env", "experiment"}:
        choices["env"] = "gym"  # rather than another env's id under the default env's name and preset
    return choices, values


def _chooses(library: Library, override: Override) -> bool:
    key = override.key_or_group
    if key in ("preset", "hydra") or not library.is_group(key):
        return False
    # A folder may be called as a setting is, such as a package of callbacks.
    is_a_setting = key in RunSettings.model_fields and key not in (*GROUPS, "experiment")
    return not is_a_setting or override.value() in library.options(key)


def _option_in(override: Override, text: str) -> Choice:
    value = override.value()
    if override.is_delete() or value is None:
        return "null"
    if isinstance(value, list) and override.key_or_group not in (*GROUPS, "experiment"):
        return [written(option) for option in value]
    return value if isinstance(value, str) else text.partition("=")[2]  # A file may be called 1.10.


def apply_overrides(config: Tree, overrides: Sequence[Override], notes: list[str]) -> Tree:
    """Adds a line to `notes` for each choice that it makes for the user."""
    for override in overrides:
        key = override.key_or_group
        if key in ("hydra.run.dir", "hydra.sweep.dir") and "run_dir" in config:
            config = config | {"run_dir": None}  # They name the same folder, and the later word holds.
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
