"""Settings written as an experiment that gives exactly them, whatever the presets come to say."""

import re
from typing import Any

import yaml

from rlrun.run.config.compose import Composer
from rlrun.run.config.library import GROUPS
from rlrun.run.config.trees import Tree, differences, is_under, lookup, merge, nest
from rlrun.settings.base import parse_count
from rlrun.settings.run import RunSettings

_NOT_OF_A_RECIPE = ("seed", "run_dir", "resume", "jobs", "tracking", "preset", "experiment", "env.name")


def experiment_file(settings: RunSettings, comment: str) -> str:
    """It names built-in options only, so it needs none of the config folders that the settings came from."""
    composer, config = Composer(), settings.plain()
    choices = {group: lookup(config, f"{group}.name") for group in GROUPS}
    if choices["env"] not in composer.library.options("env"):
        choices["env"] = "atari" if lookup(config, "env.game") else "gym"
    untuned = composer.library.select("config", choices).merged()
    values: Tree = {"defaults": [{f"override /{group}": option} for group, option in choices.items()], "preset": "none"}
    for key, (usual, value) in differences({key: untuned[key] for key in config if key in untuned}, config).items():
        if not is_under(key, _NOT_OF_A_RECIPE) and not _is_same_number(usual, value):
            values = merge(values, nest(key, value))
    body = re.sub(r"(?<!\\)\$\{", r"\\${", yaml.safe_dump(values, sort_keys=False, allow_unicode=True))
    return f"# @package _global_\n# {' '.join(comment.split())}\n{body}"


def _is_same_number(usual: Any, value: Any) -> bool:
    """A file may say 1M for the 1000000 of the settings."""
    try:
        return type(value) is int and parse_count(usual) == value
    except ValueError:
        return False
