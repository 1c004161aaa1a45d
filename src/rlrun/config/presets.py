"""Presets and experiments. Their values are tuned for certain options, and are dropped if the user picks others."""

from collections.abc import Sequence

from rlrun.config.library import GROUPS, Library, Selection
from rlrun.config.trees import Tree, merge

_ENV_IDENTITY = {"name", "family", "id", "_target_", "game", "kwargs", "wrappers", "hide", "info_keys"}


def preset_name(library: Library, asked: str, algo: str, env_names: Sequence[str | None]) -> str:
    """The preset asked for or, for `auto`, the algorithm's for the first of the env's names that has one."""
    if asked != "auto":
        library.require("preset", asked, also=("auto", "none"))
        return asked
    available = library.options("preset")
    return next((name for env in env_names if (name := f"{algo}_{env}") in available), "none")


def preset_values(library: Library, config_name: str, preset: str, selection: Selection) -> tuple[Tree, list[str]]:
    """The preset's values, except for the groups that the user swapped, and a note on each of those."""
    if preset == "none":
        return {}, []
    values = library.layer(f"preset/{preset}").values
    choices = selection.choices
    pair = {group: str(choices[group]) for group in ("algo", "env")}
    usual = library.select(config_name, pair, skip_missing=True).choices
    swapped = [group for group in GROUPS if group in values and usual[group] not in (choices[group], "???")]
    notes = [
        f"The preset's {group} values are left out: they are for {group}={usual[group]}, not {choices[group]}."
        for group in swapped
    ]
    return {key: value for key, value in values.items() if key not in swapped}, notes


def split_at_preset(selection: Selection) -> tuple[Selection, Selection]:
    """The files that a preset overrides, and the user's files after the groups, which override the preset.

    The experiment is in neither.
    """
    layers = selection.without("experiment").layers
    end = max(index for index, layer in enumerate(layers) if layer.group in GROUPS) + 1
    return Selection(selection.choices, layers[:end]), Selection(selection.choices, layers[end:])


def experiment_values(selection: Selection) -> Tree:
    """The experiment's values, except those for an option that it chose and the user swapped.

    Under another env, settings such as the number of envs stay; those that say which env it is go.
    """
    values: Tree = {}
    intended: dict[str, str] = {}
    for layer in selection.layers:
        if layer.group == "experiment":
            values, intended = merge(values, layer.values), intended | layer.chooses
    swapped = [group for group in GROUPS if group in intended and intended[group] != selection.choices[group]]
    kept = {key: value for key, value in values.items() if key not in swapped}
    if "env" in swapped:
        general = selection.without("experiment").merged()["env"].keys() - _ENV_IDENTITY
        kept["env"] = {key: value for key, value in values.get("env", {}).items() if key in general}
    return kept
