"""Everything that rlrun uses of Hydra: its override grammar, its defaults lists and its shell completion.

No other module imports `hydra`. Much of what is used here is private to Hydra, so start here when upgrading it.
"""

import builtins
import copy
import functools
import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra import __version__ as hydra_version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.default_element import GroupDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    Glob,
    IntervalSweep,
    Override,
    Quote,
    QuotedString,
    RangeSweep,
    Sweep,
    Transformer,
)
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override, setup_globals
from hydra.errors import HydraException
from hydra.plugins.completion_plugin import CompletionPlugin
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.module_options import is_module_option, module_option_text
from rlrun.config.references import escaped, to_omegaconf
from rlrun.config.trees import MISSING, Tree, map_leaves
from rlrun.config.yaml_files import declared_package, interpret_file, load, read_text
from rlrun.errors import Refusal, suggest
from rlrun.extras import missing_extra

# The names of Hydra's own that other modules use as they are.
__all__ = ["Glob", "IntervalSweep", "Override", "RangeSweep", "Sweep", "env_override", "hydra_version", "setup_globals"]

Choice = str | list[str]  # a group's option, `null` for none, or several options of a user's own group

NO_PRIMARY_CONFIG = "_dummy_empty_config_"  # the config name that selects Hydra's own files alone
BASIC_LAUNCHER = {"_target_": "hydra._internal.core_plugins.basic_launcher.BasicLauncher"}
NO_SWEEPERS = "rlrun uses no sweeper plug-ins. For a search with Optuna, see `rlrun tune --help`."

_SUFFIXES = (".yaml", ".yml", ".YAML", ".YML")
_OUTPUT_CONFIG = "hydra/output/default"
_MAX_LOADS = 400  # for one config; Hydra loads a file twice each time that a defaults list names it
# These two errors have no type of their own, and show only in their message.
_GROUP_NOT_IN_DEFAULTS = re.compile(r"To append to your default list use \+([^=]+)=")
_PLUGIN_NOT_FOUND = re.compile(r"Could not find '(hydra/launcher|hydra/sweeper)/([^']+)'")

_parser = functools.cache(OverridesParser.create)


def try_parse(text: str) -> Override | None:
    """An override as Hydra's grammar reads it, or None if the grammar rejects it."""
    override = _parsed(text)
    is_immutable = override is None or isinstance(override._value, str | int | float | None)
    return copy.copy(override) if is_immutable else copy.deepcopy(override)


@functools.lru_cache(maxsize=1024)  # The jobs of a sweep share most of their overrides.
def _parsed(text: str) -> Override | None:
    try:
        return _parser().parse_override(text)
    except (HydraException, RecursionError, ValueError):
        return None


def quoted(text: str) -> str:
    """The text in quotes, so that Hydra's grammar reads it as one string."""
    return QuotedString(text, Quote.single).with_quotes()


def with_value(override: Override, value: Any) -> Override:
    """A copy of an override with another value, which need not fit Hydra's grammar."""
    return replace(override, _value=value)


def sweep_values(override: Override, at_most: int) -> list[str]:
    """The first values of a choice or range sweep, each as it would be typed alone."""
    values = map(str, itertools.islice(override.sweep_iterator(Transformer.str), at_most))
    # Hydra escapes the colons of a schedule, though it reads them well without.
    return [value if value.startswith("'") else value.replace(r"\:", ":") for value in values]


@dataclass(frozen=True)
class ConfigFile:
    """The contents of one config, such as `algo/ppo`."""

    values: Tree  # without the defaults list; in a YAML file of rlrun's or the user's, scalars are not yet interpreted
    chooses: dict[str, str]  # the options that its defaults list picks, by group
    has_defaults: bool
    is_from_hydra: bool  # shipped with Hydra or one of its plug-ins


class Repository:
    """Hydra's view of the config folders. An earlier folder shadows a later one, and Hydra's own configs come last."""

    def __init__(self, folders: Sequence[Path]) -> None:
        Plugins.instance()  # Registers Hydra's own sources and the installed launchers' configs.
        SourcesRegistry.instance().register(YamlFolder)
        SourcesRegistry.instance().register(_ModuleOptions)
        self.search_path = ConfigSearchPathImpl()
        for folder in folders:
            self.search_path.append("main", f"{YamlFolder.scheme()}://{folder.resolve()}")
        self.search_path.append("main", f"{_ModuleOptions.scheme()}://.")
        self.search_path.append("hydra", "pkg://hydra.conf")
        self.search_path.append("schema", "structured://")
        self._configs = _CountingRepository(ConfigRepository(self.search_path))

    def has_group(self, name: str) -> bool:
        return self._configs.group_exists(name)

    def options(self, group: str) -> list[str]:
        return self._configs.get_group_options(group, ObjectType.CONFIG)

    def file(self, path: str) -> Path | None:
        folders = [source for source in self._configs.get_sources() if isinstance(source, YamlFolder)]
        return next(filter(None, (folder.file(path) for folder in folders)), None)

    def load(self, path: str) -> ConfigFile:
        result = self._configs.load_config(path)
        assert result is not None
        defaults = [entry for entry in result.defaults_list or [] if isinstance(entry, GroupDefault)]
        chooses = {str(entry.group).lstrip("/"): str(entry.value) for entry in defaults}
        if isinstance(result, _LoadedYaml):
            tree = result.raw
        else:
            tree = map_leaves(lambda leaf: MISSING if leaf == MISSING else leaf, OmegaConf.to_container(result.config))
        values = {key: value for key, value in tree.items() if key != "defaults"}
        return ConfigFile(values, chooses, bool(result.defaults_list), not isinstance(result, _LoadedYaml))

    def defaults_list(
        self, config_name: str, choices: Mapping[str, Choice], skip_missing: bool
    ) -> tuple[dict[str, str | None], list[tuple[str, str]]]:
        """The option that each group ends up with, and the path and package of each config to merge, in order."""
        overrides = [_choosing(group, option) for group, option in choices.items()]
        self._configs.loads = []
        try:
            found = create_defaults_list(self._configs, config_name, overrides, True, skip_missing)
        except HydraException as error:
            if unlisted := _GROUP_NOT_IN_DEFAULTS.search(str(error)):
                appended = {f"+{group}" if group == unlisted[1] else group: choices[group] for group in choices}
                return self.defaults_list(config_name, appended, skip_missing)
            if absent := _PLUGIN_NOT_FOUND.search(str(error)):
                raise missing_plugin(absent[1], absent[2], self.options(absent[1])) from None
            raise Refusal(str(error).split("\nConfig search path")[0].strip()) from None
        finally:
            self._configs.loads = None
        # Runs have folders of their own, so Hydra's output folders are left unset until a user names them.
        entries = [e for e in found.defaults if e.config_path != _OUTPUT_CONFIG or self.file(_OUTPUT_CONFIG)]
        return dict(found.overrides.known_choices), [(str(e.config_path), e.package or "") for e in entries]


def _choosing(group: str, option: Choice) -> Override:
    if option == "null":
        return _parser().parse_override(f"~{group}")
    return with_value(_parser().parse_override(f"{group}=option"), option)


def missing_plugin(group: str, option: str, options: Sequence[str]) -> Refusal:
    """The refusal for an option of hydra/launcher or hydra/sweeper that is not installed."""
    if group == "hydra/sweeper":
        return Refusal(f"{group}={option}: {NO_SWEEPERS}")
    if option in ("joblib", "submitit_local", "submitit_slurm"):
        return missing_extra("cluster", f"{group}={option}")
    return Refusal(f"{group}={option} is not an option. {suggest(option, options)}")


class _CountingRepository(CachingConfigRepository):
    """Refuses defaults lists that include each other in a cycle, or that multiply without bound."""

    loads: list[str] | None = None  # the configs loaded so far, while defaults lists are being expanded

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


@dataclass
class _LoadedYaml(ConfigResult):
    raw: Tree = field(default_factory=dict)  # not yet interpreted, since a scalar's type depends on the file's package


class YamlFolder(FileConfigSource):
    """A Hydra config source that also accepts .yml, a BOM, UTF-16, and comments above the @package line."""

    @staticmethod
    def scheme() -> str:
        return "rlrun"

    def file(self, config_path: str) -> Path | None:
        stem = config_path.removesuffix(".yaml").removesuffix(".yml")
        return next((path for suffix in _SUFFIXES if (path := Path(self.path, stem + suffix)).is_file()), None)

    def is_config(self, config_path: str) -> bool:
        return self.file(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        path = self.file(config_path)
        assert path is not None
        return self._parsed(config_path, read_text(path), path)

    def _parsed(self, config_path: str, text: str, path: Path) -> ConfigResult:
        package = declared_package(text)
        if package is None and config_path.startswith("experiment/"):
            package = "_global_"  # the only package in which an experiment can have any effect
        raw = load(text, path)
        # Hydra expands the defaults list, and needs the other values only to complete keys in a shell.
        values = {key: part if key == "defaults" else escaped(part) for key, part in interpret_file(raw, path).items()}
        return _LoadedYaml(self.provider, self.full_path(), to_omegaconf(values), {"package": package}, raw=raw)

    def list(self, config_path: str, results_filter: ObjectType | None) -> builtins.list[str]:
        entries = list(Path(self.path, config_path).iterdir())
        configs = [path.stem for path in entries if path.suffix in _SUFFIXES]
        groups = [path.name for path in entries if path.is_dir()]
        names = {ObjectType.CONFIG: configs, ObjectType.GROUP: groups, None: configs + groups}[results_filter]
        return sorted({name for name in names if not name.startswith(("_", "."))})


class _ModuleOptions(YamlFolder):
    """The options of `algo` that are modules of the user's. They have no files, and are not listed."""

    @staticmethod
    def scheme() -> str:
        return "rlrun-modules"

    def available(self) -> bool:
        return True

    def file(self, config_path: str) -> None:
        return None

    def is_group(self, config_path: str) -> bool:
        return False

    def is_config(self, config_path: str) -> bool:
        return is_module_option(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        return self._parsed(config_path, module_option_text(config_path), Path(config_path))


def parse_yaml(text: str, path: Path) -> DictConfig:
    """A config file's text as the `DictConfig` that Hydra would hold. `path` names the file in a refusal."""
    try:
        return to_omegaconf(interpret_file(load(text, path), path))
    except OmegaConfBaseException as error:
        raise Refusal(f"{path}: {' '.join(str(error).split())}") from None


def complete_in_shell(repository: Repository, config_name: str, arguments: Sequence[str]) -> None:
    """Run Hydra's shell completion: `install=bash` prints a script, which calls back with `query=bash`."""
    plugins = {kind.provides(): kind for kind in Plugins.instance().discover(CompletionPlugin)}  # type: ignore[attr-defined]
    action, _, shell = " ".join(arguments).partition("=")
    if action not in ("install", "uninstall", "query") or shell not in plugins:
        raise Refusal(f"-sc takes install=SHELL or uninstall=SHELL, for one of {', '.join(plugins)}.")
    plugin = plugins[shell](ConfigLoaderImpl(repository.search_path))  # type: ignore[call-arg]
    getattr(plugin, action)(*([config_name] if action == "query" else []))
