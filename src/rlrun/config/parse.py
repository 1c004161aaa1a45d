"""The parse stage: splits a command line into group choices and value overrides."""

from collections.abc import Sequence
from dataclasses import dataclass

from rlrun.config.env_ids import looks_like_id
from rlrun.config.hydra_adapter import Choice, Override
from rlrun.config.library import GROUPS, Library
from rlrun.config.overrides import parse_override
from rlrun.config.trees import written
from rlrun.settings.run import RunSettings


@dataclass(frozen=True)
class ParsedOverrides:
    """A command line's overrides, split by what they do."""

    choices: dict[str, Choice]  # options by group, as in algo=ppo
    values: list[Override]  # in the order typed, as in algo.gamma=0.9


def parse(library: Library, overrides: Sequence[str]) -> ParsedOverrides:
    """Parse the overrides, and refuse an option that does not exist. `env=ID` becomes `env=gym env.id=ID`."""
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
    names_an_env = any(override.key_or_group in ("env.id", "env._target_") for override in values)
    if names_an_env and not choices.keys() & {"env", "experiment"}:
        choices["env"] = "gym"  # Otherwise it would inherit the default env's id, name and preset.
    return ParsedOverrides(choices, values)


def _chooses(library: Library, override: Override) -> bool:
    key = override.key_or_group
    if key in ("preset", "hydra") or not library.is_group(key):
        return False
    # A folder may share its name with a setting, as a Python package called callbacks does.
    is_a_setting = key in RunSettings.model_fields and key not in (*GROUPS, "experiment")
    return not is_a_setting or override.value() in library.options(key)


def _option_in(override: Override, text: str) -> Choice:
    value = override.value()
    if override.is_delete() or value is None:
        return "null"
    if isinstance(value, list) and override.key_or_group not in (*GROUPS, "experiment"):
        return [written(option) for option in value]
    return value if isinstance(value, str) else text.partition("=")[2]  # A file may be called 1.10.
