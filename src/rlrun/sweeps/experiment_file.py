"""Writes settings as an experiment file that reproduces them exactly, even if the presets change."""

from collections.abc import Iterator
from typing import Any

from rlrun.config.compose import Composer
from rlrun.config.library import GROUPS
from rlrun.config.references import escaped
from rlrun.config.trees import ABSENT, Tree, is_under, lookup, merge, nest, same
from rlrun.config.yaml_files import dump
from rlrun.settings.base import parse_count
from rlrun.settings.run import RunSettings

_NOT_OF_A_RECIPE = ("seed", "run_dir", "resume", "jobs", "tracking", "preset", "experiment", "env.name")


def needs_own_options(settings: RunSettings) -> bool:
    """Whether an algorithm or model has a name of the user's own, so that no built-in option can stand for it."""
    library = Composer().library
    return any(getattr(settings, group).name not in library.options(group) for group in ("algo", "model"))


def experiment_file(settings: RunSettings, comment: str, own: Composer | None = None) -> str:
    """The YAML text of an experiment with these settings.

    Where it can, it names built-in options only, and so needs none of the config folders of the composer `own`.
    """
    composer, config = own if own and needs_own_options(settings) else Composer(), settings.plain()
    choices = {group: _option_named(composer, group, lookup(config, f"{group}.name")) for group in GROUPS}
    if choices["env"] not in composer.library.options("env"):
        choices["env"] = "atari" if lookup(config, "env.game") else "gym"
    untuned = composer.library.select("config", choices).merged()
    values: Tree = {"defaults": [{f"override /{group}": option} for group, option in choices.items()], "preset": "none"}
    for key in _setting_keys(config):
        usual, value = lookup(untuned, key, ABSENT), lookup(config, key)
        if not (is_under(key, _NOT_OF_A_RECIPE) or same(usual, value) or _is_same_number(usual, value)):
            values = merge(values, nest(key, value))
    body = dump(escaped(values))
    return f"# @package _global_\n# {' '.join(comment.split())}\n{body}"


def _setting_keys(config: Tree) -> Iterator[str]:
    """Such as `steps` and `env.kwargs`, but not the keys within that, which may be of any kind."""
    for name, value in config.items():
        yield from [f"{name}.{key}" for key in value] if isinstance(value, dict) else [name]


def _option_named(composer: Composer, group: str, name: str) -> str:
    """The option whose file sets this `name`. A user's file may be called something else."""
    library = composer.library
    if group == "env" or name in library.options(group):
        return name
    names = {o: lookup(library.select("config", {group: o}).merged(), f"{group}.name") for o in library.options(group)}
    return next((option for option in names if names[option] == name), name)


def _is_same_number(usual: Any, value: Any) -> bool:
    """A file may say 1M for the 1000000 of the settings, or 1 for their 1.0."""
    try:
        return type(value) in (int, float) and parse_count(usual) == value
    except ValueError:
        return False
