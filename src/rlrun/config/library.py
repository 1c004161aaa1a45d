"""The config groups and their options, from the user's folders, rlrun's conf/ and installed plug-ins."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rlrun.config import registry
from rlrun.config.hydra_adapter import Choice, Repository, missing_plugin
from rlrun.config.module_options import is_module_option
from rlrun.config.overrides import OPEN_KEYS
from rlrun.config.trees import ABSENT, Tree, lookup, merge, nest, replaced
from rlrun.config.yaml_files import description
from rlrun.config.yaml_scalars import boolean_words, interpret
from rlrun.errors import Refusal, suggest

GROUPS = ("algo", "env", "model", "replay", "optimizer")

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf/config.yaml").is_file() else _PACKAGE.parents[1] / "conf"

_HEADINGS = (*GROUPS, *OPEN_KEYS, "stop", "eval", "checkpoint", "log", "tracking", "hydra.job.env_set")
_GROUP_NAME = re.compile(r"[\w-][\w/-]{0,200}")


@dataclass(frozen=True)
class Layer:
    """One file's values, placed where they belong in the whole config."""

    path: str  # such as algo/ppo
    values: Tree
    chooses: dict[str, str]  # the options that its defaults list picks
    boolean_words: dict[str, str] = field(default_factory=dict)  # its unquoted yes, no, on and off, by key
    is_complete: bool = False  # whether it has every value itself, as `--cfg job` prints one

    @property
    def group(self) -> str:
        return self.path.partition("/")[0]


@dataclass(frozen=True)
class Selection:
    """The files that a set of group choices selects: Hydra's final defaults list, loaded."""

    choices: dict[str, str | None]  # by group
    layers: list[Layer]  # in the order in which they apply

    def without(self, *groups: str) -> "Selection":
        return Selection(self.choices, [layer for layer in self.layers if layer.group not in groups])

    def merged(self) -> Tree:
        config: Tree = {}
        for layer in self.layers:
            config = merge(config, layer.values)
        return config


class Library:
    """Finds and loads config files. The user's folders come first, so that they can shadow the built-in files."""

    def __init__(self, config_dirs: Sequence[Path] = ()) -> None:
        for folder in config_dirs:
            if not folder.is_dir():
                raise Refusal(f"The config folder {folder} does not exist.")
        self.repository = Repository([*config_dirs, BUILT_IN, *registry.plugin_config_dirs()])
        self._selections: dict[tuple[object, ...], Selection] = {}  # a sweep asks for the same ones again
        self._options: dict[str, list[str]] = {}
        self._layers: dict[tuple[str, str], Layer] = {}

    def is_group(self, name: str) -> bool:
        return _GROUP_NAME.fullmatch(name) is not None and self.repository.has_group(name)

    def options(self, group: str) -> list[str]:
        if group not in self._options:
            self._options[group] = self.repository.options(group)
        return list(self._options[group])

    def file(self, path: str) -> Path | None:
        return self.repository.file(path)

    def describe(self, group: str, option: str) -> str:
        file = self.file(f"{group}/{option}")
        return description(file) if file else ""

    def require(self, group: str, option: str, also: Sequence[str] = ()) -> None:
        """Refuse an option that is neither in the group nor in `also`."""
        if option not in (options := [*self.options(group), *also]) and not is_module_option(f"{group}/{option}"):
            if group in ("hydra/launcher", "hydra/sweeper"):
                raise missing_plugin(group, option, options)
            raise Refusal(f"{group}={option} is not an option. {suggest(option, options)} See `rlrun list {group}`.")

    def layer(self, path: str, package: str = "") -> Layer:
        """One file, such as `algo/ppo`, with its values nested under `package`."""
        if (path, package) not in self._layers:
            self._layers[path, package] = self._layer(path, package)
        return self._layers[path, package]

    def _layer(self, path: str, package: str) -> Layer:
        file = self.repository.load(path)
        raw = nest(package, file.values)
        if file.is_from_hydra:
            return Layer(path, raw, file.chooses)
        values = interpret(raw)
        if not file.has_defaults and lookup(values, "algo.name"):
            return Layer(path, values, file.chooses, is_complete=True)
        for key, value in values.items():
            if (key in (*GROUPS, "hydra", "experiment") or "/" in str(key)) and not isinstance(value, dict | None):
                raise Refusal(
                    f"{self.file(path)}: `{key}: {value}` chooses no option here. "
                    f"Write `- override /{key}: {value}` under `defaults:` instead."
                )
        # A heading with nothing under it, as when its keys are commented out, sets nothing.
        for key in _HEADINGS:
            if lookup(values, key, ABSENT) is None:
                values = replaced(values, key, ABSENT)
        return Layer(path, values, file.chooses, boolean_words(raw))

    def select(self, config_name: str, choices: Mapping[str, Choice], skip_missing: bool = False) -> Selection:
        """The files that Hydra's defaults lists pick, given these options by group.

        A group that no defaults list has is added at the end, with or without Hydra's `+`. With `skip_missing`,
        a group whose option is ??? need not be chosen.
        """
        key = (config_name, str(choices), skip_missing)
        if key not in self._selections:
            chosen, configs = self.repository.defaults_list(config_name, choices, skip_missing)
            self._selections[key] = Selection(chosen, [self.layer(path, package) for path, package in configs])
        return self._selections[key]
