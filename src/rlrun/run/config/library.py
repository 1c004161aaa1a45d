"""The config files in reach: the user's folders first, so that they can shadow the built-in ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.default_element import GroupDefault
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from omegaconf import OmegaConf

import rlrun
from rlrun.errors import Refusal, suggest
from rlrun.run import registry
from rlrun.run.config.overrides import parse_override
from rlrun.run.config.trees import Tree, merge, nest
from rlrun.run.config.yaml_files import YamlFolder, description

GROUPS = ("algo", "env", "model", "replay", "optimizer")

_PACKAGE = Path(rlrun.__file__).parent
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf/config.yaml").is_file() else _PACKAGE.parents[1] / "conf"


@dataclass(frozen=True)
class Layer:
    """One file's values, placed where they belong in the whole config."""

    path: str  # such as algo/ppo
    values: Tree
    chooses: dict[str, str]  # the options that its defaults list picks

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
        self._repository = CachingConfigRepository(ConfigRepository(self.search_path))
        self._selections: dict[tuple[object, ...], Selection] = {}  # a sweep asks for the same ones again

    def is_group(self, name: str) -> bool:
        return self._repository.group_exists(name)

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
            raise Refusal(f"{group}={option} is not an option. {suggest(option, options)} See `rlrun list {group}`.")

    def layer(self, path: str, package: str = "") -> Layer:
        result = self._repository.load_config(path)
        assert result is not None
        defaults = [entry for entry in result.defaults_list or [] if isinstance(entry, GroupDefault)]
        chooses = {str(entry.group).lstrip("/"): str(entry.value) for entry in defaults}
        return Layer(path, nest(package, OmegaConf.to_container(result.config)), chooses)

    def select(self, config_name: str, choices: dict[str, str]) -> Selection:
        """The files that Hydra's defaults lists pick, given these options by group."""
        key = (config_name, *sorted(choices.items()))
        if key not in self._selections:
            self._selections[key] = self._select(config_name, choices)
        return self._selections[key]

    def _select(self, config_name: str, choices: dict[str, str]) -> Selection:
        quoted = {group: option if option == "null" else f"'{option}'" for group, option in choices.items()}
        overrides = [parse_override(f"{group}={option}") for group, option in quoted.items()]
        try:
            found = create_defaults_list(self._repository, config_name, overrides, True, skip_missing=False)
        except HydraException as error:
            raise Refusal(str(error).split("\nConfig search path")[0].strip()) from None
        layers = [self.layer(str(entry.config_path), entry.package or "") for entry in found.defaults]
        return Selection(dict(found.overrides.known_choices), layers)
