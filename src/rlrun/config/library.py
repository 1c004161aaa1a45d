"""The config files in reach: the user's folders first, so that they can shadow the built-in ones."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.default_element import GroupDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import rlrun
from rlrun.config import registry
from rlrun.config.overrides import OPEN_KEYS, parse_override
from rlrun.config.trees import ABSENT, MISSING, Tree, lookup, map_leaves, merge, nest, replaced
from rlrun.config.words import interpret, switch_words
from rlrun.config.yaml_files import LoadedFile, YamlFolder, description
from rlrun.errors import Refusal, suggest
from rlrun.extras import missing_extra

GROUPS = ("algo", "env", "model", "replay", "optimizer")

_PACKAGE = Path(rlrun.__file__).parent
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf/config.yaml").is_file() else _PACKAGE.parents[1] / "conf"

NO_SWEEPERS = "rlrun uses no sweeper plug-ins. For a search with Optuna, see `rlrun tune --help`."

Choice = str | list[str]  # a group's option, `null` for none, or several options of a user's own group

_HEADINGS = (*GROUPS, *OPEN_KEYS, "stop", "eval", "checkpoint", "log", "tracking", "hydra.job.env_set")
_GROUP_NAME = re.compile(r"[\w-][\w/-]{0,200}")
_UNLISTED = re.compile(r"To append to your default list use \+([^=]+)=")
_NO_PLUGIN = re.compile(r"Could not find '(hydra/launcher|hydra/sweeper)/([^']+)'")
_HYDRAS_FOLDERS = "hydra/output/default"
_MAX_LOADS = 400  # for one config; Hydra loads a file twice each time that a defaults list names it


@dataclass(frozen=True)
class Layer:
    """One file's values, placed where they belong in the whole config."""

    path: str  # such as algo/ppo
    values: Tree
    chooses: dict[str, str]  # the options that its defaults list picks
    switch_words: dict[str, str] = field(default_factory=dict)  # its unquoted yes, no, on and off, by key
    is_whole: bool = False  # whether it has every value itself, as `--cfg job` prints one

    @property
    def group(self) -> str:
        return self.path.partition("/")[0]


@dataclass(frozen=True)
class Selection:
    choices: dict[str, str | None]  # by group
    layers: list[Layer]  # in the order in which they apply

    def without(self, *groups: str) -> "Selection":
        return Selection(self.choices, [layer for layer in self.layers if layer.group not in groups])

    def merged(self) -> Tree:
        config: Tree = {}
        for layer in self.layers:
            config = merge(config, layer.values)
        return config


class _CountingRepository(CachingConfigRepository):
    """Ends defaults lists that include each other in a circle, or ever more often."""

    loads: list[str] | None = None  # while defaults lists are being followed

    def load_config(self, config_path: str) -> ConfigResult | None:
        if self.loads is not None:
            self.loads.append(config_path)
            if len(self.loads) > _MAX_LOADS:
                repeated = [path for path, count in Counter(self.loads).most_common(5) if count > 2]
                raise Refusal(
                    f"The `defaults` lists of {', '.join(repeated) or config_path} go round in a circle, or include "
                    f"more than {_MAX_LOADS // 2} files. A file cannot include itself, even through others."
                )
        try:
            return super().load_config(config_path)
        except Refusal:
            raise
        except (ValueError, AssertionError, OmegaConfBaseException) as error:
            raise Refusal(
                f"{config_path}: `defaults` is a list of lines such as `- override /algo: dqn`. {error}".strip()
            ) from None


class Library:
    def __init__(self, config_dirs: Sequence[Path] = ()) -> None:
        for folder in config_dirs:
            if not folder.is_dir():
                raise Refusal(f"The config folder {folder} does not exist.")
        Plugins.instance()  # Registers Hydra's own sources and the installed launchers' configs.
        SourcesRegistry.instance().register(YamlFolder)
        self.search_path = ConfigSearchPathImpl()
        for folder in [*config_dirs, BUILT_IN, *registry.plugin_config_dirs()]:
            self.search_path.append("main", f"{YamlFolder.scheme()}://{folder.resolve()}")
        self.search_path.append("hydra", "pkg://hydra.conf")
        self.search_path.append("schema", "structured://")
        self._repository = _CountingRepository(ConfigRepository(self.search_path))
        self._selections: dict[tuple[object, ...], Selection] = {}  # a sweep asks for the same ones again
        self._layers: dict[tuple[str, str], Layer] = {}

    def is_group(self, name: str) -> bool:
        return _GROUP_NAME.fullmatch(name) is not None and self._repository.group_exists(name)

    def options(self, group: str) -> list[str]:
        return self._repository.get_group_options(group, ObjectType.CONFIG)

    def file(self, path: str) -> Path | None:
        folders = [source for source in self._repository.get_sources() if isinstance(source, YamlFolder)]
        return next(filter(None, (folder.file(path) for folder in folders)), None)

    def describe(self, group: str, option: str) -> str:
        file = self.file(f"{group}/{option}")
        return description(file) if file else ""

    def require(self, group: str, option: str, also: Sequence[str] = ()) -> None:
        if option not in (options := [*self.options(group), *also]):
            if group in ("hydra/launcher", "hydra/sweeper"):
                raise _missing_plugin(group, option, options)
            raise Refusal(f"{group}={option} is not an option. {suggest(option, options)} See `rlrun list {group}`.")

    def layer(self, path: str, package: str = "") -> Layer:
        if (path, package) not in self._layers:
            self._layers[path, package] = self._layer(path, package)
        return self._layers[path, package]

    def _layer(self, path: str, package: str) -> Layer:
        result = self._repository.load_config(path)
        assert result is not None
        defaults = [entry for entry in result.defaults_list or [] if isinstance(entry, GroupDefault)]
        chooses = {str(entry.group).lstrip("/"): str(entry.value) for entry in defaults}
        if not isinstance(result, LoadedFile):
            built_in = map_leaves(
                lambda leaf: MISSING if leaf == MISSING else leaf, OmegaConf.to_container(result.config)
            )
            return Layer(path, nest(package, replaced(built_in, "defaults", ABSENT)), chooses)
        words = nest(package, {key: value for key, value in result.words.items() if key != "defaults"})
        values = interpret(words)
        if not result.defaults_list and lookup(values, "algo.name"):
            return Layer(path, values, chooses, is_whole=True)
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
        return Layer(path, values, chooses, switch_words(words))

    def select(self, config_name: str, choices: Mapping[str, Choice], skip_missing: bool = False) -> Selection:
        """The files that Hydra's defaults lists pick, given these options by group.

        A group that no defaults list has is added at the end, with or without Hydra's `+`. With `skip_missing`,
        a group whose option is ??? need not be chosen.
        """
        key = (config_name, str(choices), skip_missing)
        if key not in self._selections:
            self._selections[key] = self._select(config_name, choices, skip_missing)
        return self._selections[key]

    def _select(self, config_name: str, choices: Mapping[str, Choice], skip_missing: bool) -> Selection:
        overrides = [_choosing(group, option) for group, option in choices.items()]
        self._repository.loads = []
        try:
            found = create_defaults_list(self._repository, config_name, overrides, True, skip_missing)
        except HydraException as error:
            if unlisted := _UNLISTED.search(str(error)):
                appended = {f"+{group}" if group == unlisted[1] else group: choices[group] for group in choices}
                return self._select(config_name, appended, skip_missing)
            if absent := _NO_PLUGIN.search(str(error)):
                raise _missing_plugin(absent[1], absent[2], self.options(absent[1])) from None
            raise Refusal(str(error).split("\nConfig search path")[0].strip()) from None
        finally:
            self._repository.loads = None
        # Runs have folders of their own, so Hydra's are left unset until a user names them.
        entries = [e for e in found.defaults if e.config_path != _HYDRAS_FOLDERS or self.file(_HYDRAS_FOLDERS)]
        layers = [self.layer(str(entry.config_path), entry.package or "") for entry in entries]
        return Selection(dict(found.overrides.known_choices), layers)


def _choosing(group: str, option: Choice) -> Override:
    if option == "null":
        return parse_override(f"~{group}")
    return replace(parse_override(f"{group}=option"), _value=option)


def _missing_plugin(group: str, option: str, options: Sequence[str]) -> Refusal:
    """For an option of hydra/launcher or hydra/sweeper that is not installed."""
    if group == "hydra/sweeper":
        return Refusal(f"{group}={option}: {NO_SWEEPERS}")
    if option in ("joblib", "submitit_local", "submitit_slurm"):
        return missing_extra("cluster", f"{group}={option}")
    return Refusal(f"{group}={option} is not an option. {suggest(option, options)}")
