"""`init_from`: a new run takes the env and the model of the run that it starts from, unless it names its own.

Without `init_from`, a run takes the env of its `data` in the same way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rlrun.config.library import BUILT_IN, GROUPS, Library, Selection
from rlrun.config.overrides import OPEN_KEYS
from rlrun.config.parse import ParsedOverrides
from rlrun.config.references import escaped
from rlrun.config.trees import ABSENT, Tree, is_under, lookup, merge, nest, replaced

# Given a new run's values of `LOCATING_KEYS` and the groups that it leaves open, it returns its source's saved config.
SourceReader = Callable[[Tree, Sequence[str]], Tree]

LOCATING_KEYS = ("init_from", "data", "tracking.uri", "run_dir", "resume")
# The keys that name a group's part, as well as a choice of the group does.
_NAMING_KEYS = {"env": ("id", "_target_", "game"), "model": ("_target_",)}
# These suit an algorithm more than an env, so a run of another algorithm keeps its own.
_OF_THE_ALGORITHM = ("num_envs", "normalize_reward")


@dataclass(frozen=True)
class Inheritance:
    """What a new run takes from its source: the option of each open group, and that group's values."""

    choices: dict[str, str] = field(default_factory=dict)
    values: Tree = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def laid_over(self, config: Tree) -> Tree:
        """`config` with these values. An entry of `env.kwargs` or the like that the source lacks is removed."""
        config = merge(config, self.values)
        for key in OPEN_KEYS:
            if (entries := lookup(self.values, key, ABSENT)) is not ABSENT:
                config = replaced(config, key, entries)
        return config


def open_groups(library: Library, selection: Selection, parsed: ParsedOverrides) -> list[str] | None:
    """Which of `env` and `model` neither the command line nor a file of the user's names. None without a source."""
    recipe = selection.without(*GROUPS, "hydra")
    written = recipe.merged()
    for override in parsed.values:
        written = merge(written, nest(override.key_or_group, override.value()))
    if not (written.get("init_from") or written.get("data")):
        return None
    own_files = [layer for layer in recipe.layers if library.file(layer.path) != BUILT_IN.resolve() / "config.yaml"]
    named = {*parsed.choices, *(group for layer in own_files for group in layer.chooses)}
    named |= {group for group, keys in _NAMING_KEYS.items() if any(lookup(written, f"{group}.{key}") for key in keys)}
    if not written.get("init_from"):
        return None if "env" in named else ["env"]
    return [group for group in _NAMING_KEYS if group not in named]


def without_values_of(groups: Sequence[str], parsed: ParsedOverrides) -> ParsedOverrides:
    """The overrides apart from those that set a key of these groups, which may exist only in the source's option."""
    return replace(parsed, values=[each for each in parsed.values if not is_under(each.key_or_group, tuple(groups))])


def inherit(library: Library, source: Tree, groups: Sequence[str], config: Tree) -> Inheritance:
    """What a run of `config` takes from the saved config `source`, given the groups that it leaves open."""
    values = {group: escaped(source[group]) for group in groups}
    if "env" in values and _registered_algorithm(source) != _registered_algorithm(config):
        values["env"] = {key: value for key, value in values["env"].items() if key not in _OF_THE_ALGORITHM}
    choices, labels = {}, []
    for group, part in values.items():
        general = "auto" if group == "model" else "atari" if part.get("game") else "gym"
        choices[group] = part["name"] if part.get("name") in library.options(group) else general
        labels.append(f"{group}={next(filter(None, map(part.get, _NAMING_KEYS[group])), choices[group])}")
    if not config.get("init_from"):  # How to normalise is for the algorithm to say, and no part of the data.
        env = {key: value for key, value in values["env"].items() if key not in (*_OF_THE_ALGORITHM, "normalize_obs")}
        return Inheritance(choices, {"env": env}, [f"data brings the settings for {labels[0]}."])
    notes = [f"init_from brings that run's settings for {' and '.join(labels)}."] if labels else []
    # The normaliser is part of the policy, so it comes even to another env.
    return Inheritance(choices, merge(nest("env.normalize_obs", lookup(source, "env.normalize_obs")), values), notes)


def _registered_algorithm(config: Tree) -> str:
    return str(lookup(config, "algo.extends") or lookup(config, "algo.name"))
