"""Presets and experiments. Their values are tuned for certain options, and are dropped if the user picks others."""

from collections.abc import Sequence

from rlrun.config import registry
from rlrun.config.library import GROUPS, Library, Selection
from rlrun.config.trees import ABSENT, Tree, flatten, lookup, merge, replaced, same

_ENV_IDENTITY = {"name", "family", "id", "_target_", "game", "kwargs", "wrappers", "hide", "critic_only", "info_keys"}


def extended_algorithm(selection: Selection) -> str | None:
    """For an option of `algo` with a name of the user's own, the registered one that its `defaults` bring in."""
    names = [
        name for layer in selection.layers if layer.group == "algo" and (name := lookup(layer.values, "algo.name"))
    ]
    registered = [name for name in names if isinstance(name, str) and name in registry.algorithms()]
    return registered[-1] if registered and names[-1] != registered[-1] else None


def preset_name(
    library: Library, asked: str, algo: str, env_names: Sequence[str | None], extended: str | None = None
) -> str:
    """The preset asked for or, for `auto`, the algorithm's for the first of the env's names that has one.

    An option of the user's that has none takes that of the algorithm that it has `extended`.
    """
    if asked != "auto":
        library.require("preset", asked, also=("auto", "none", "plain"))
        return asked
    available = library.options("preset")
    names = (f"{each}_{env}" for each in (algo, extended or algo) for env in env_names)
    return next((name for name in names if name in available), "none")


def preset_values(library: Library, config_name: str, preset: str, selection: Selection) -> tuple[Tree, list[str]]:
    """The preset's values, except for the groups that the user swapped, and a note on each of those."""
    if preset == "none" or library.file(f"preset/{preset}") is None:  # `plain` has none, and nor do most `_<algo>`.
        return {}, []
    values = library.layer(f"preset/{preset}").values
    choices, extended = selection.choices, extended_algorithm(selection)
    if inherits := extended is not None and not preset.startswith(f"{lookup(selection.merged(), 'algo.name')}_"):
        choices = choices | {"algo": extended}
    pair = {group: str(choices[group]) for group in ("algo", "env")}
    usual = library.select(config_name, pair, skip_missing=True).choices
    swapped = [group for group in GROUPS if group in values and usual[group] not in (choices[group], "???")]
    notes = [
        f"The preset's {group} values are left out: they are for {group}={usual[group]}, not {choices[group]}."
        for group in swapped
    ]
    values = {key: value for key, value in values.items() if key not in swapped}
    contested = _contested_keys(values, selection)
    if inherits:  # They are what makes the option a variant.
        for key in contested:
            values = replaced(values, key, ABSENT)
    elif contested and not extended:
        notes.append(
            f"The preset replaces the values that algo={choices['algo']} gives {', '.join(contested)}. "
            "To keep them, set algo.name to a name of its own in that file."
        )
    return values, notes


def _contested_keys(preset: Tree, selection: Selection) -> list[str]:
    """The keys to which the preset and the user's own option of `algo` give different values."""
    layers = [layer for layer in selection.layers if layer.group == "algo"]
    options = [layer.path.removeprefix("algo/") for layer in layers]
    registered = [position for position, option in enumerate(options) if option in registry.algorithms()]
    own = flatten(Selection(selection.choices, layers[registered[-1] + 1 :] if registered else []).merged())
    return [key for key, value in flatten(preset).items() if key in own and not same(own[key], value)]


def fitted_to_optimizer(groups: Tree, selection: Selection) -> Tree:
    """The groups' values, less a registered algorithm's for keys that the chosen optimizer lacks, as SGD does beta1."""
    known = registry.keys_of("optimizer", str(lookup(groups, "optimizer.name")))
    for layer in selection.layers:
        if known and layer.group == "algo" and layer.path.removeprefix("algo/") in registry.algorithms():
            for key in layer.values.get("optimizer", {}).keys() - known:
                groups = replaced(groups, f"optimizer.{key}", ABSENT)
    return groups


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
    if "algo" in swapped and intended["algo"] == extended_algorithm(selection):
        swapped.remove("algo")
        values = replaced(values, "algo._target_", ABSENT)
    kept = {key: value for key, value in values.items() if key not in swapped}
    if "env" in swapped:
        general = selection.without("experiment").merged()["env"].keys() - _ENV_IDENTITY
        kept["env"] = {key: value for key, value in values.get("env", {}).items() if key in general}
    return kept
