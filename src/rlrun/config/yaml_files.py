"""Config files as people really save them, served to Hydra."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.interpolation import escaped, to_omegaconf
from rlrun.config.trees import Tree
from rlrun.config.words import interpret
from rlrun.config.yaml_text import load
from rlrun.errors import Refusal

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 5_000  # with aliases written out

_SUFFIXES = (".yaml", ".yml", ".YAML", ".YML")
_PACKAGE_LINE = re.compile(r"#\s*@package\s+(\S+)")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise Refusal(f"{path} is larger than the {MAX_BYTES // 10**6} MB that a config may have.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None


def leading_comments(text: str) -> list[str]:
    """The comment lines above a file's first key."""
    comments = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("#"):
            comments.append(line)
        elif line not in ("", "---"):
            break
    return comments


def description(path: Path) -> str:
    """A file's first comment."""
    comments = [line for line in leading_comments(read_text(path)) if not _PACKAGE_LINE.match(line)]
    return comments[0].lstrip("# ") if comments else ""


def parse(text: str, path: Path) -> DictConfig:
    try:
        return to_omegaconf(_interpreted(read_words(text, path), path))
    except OmegaConfBaseException as error:
        raise Refusal(f"{path}: {' '.join(str(error).split())}") from None


def read_words(text: str, where: object) -> Tree:
    """A user's YAML, with its unquoted values still to be interpreted."""
    return load(text, where, MAX_DEPTH, MAX_VALUES)


def _interpreted(words: Tree, path: Path) -> Tree:
    try:
        return interpret(words)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


@dataclass
class LoadedFile(ConfigResult):
    words: Tree = field(default_factory=dict)  # as read, since what they mean depends on where they are placed


class YamlFolder(FileConfigSource):
    """Unlike Hydra's own source it takes .yml, a BOM, UTF-16, and comments above the @package line."""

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
        text = read_text(path)
        package = next((match[1] for line in leading_comments(text) if (match := _PACKAGE_LINE.match(line))), None)
        if package is None and config_path.startswith("experiment/"):
            package = "_global_"  # the only package in which an experiment can have any effect
        words = read_words(text, path)
        # Hydra follows the defaults list, and needs the other values only to complete keys in a shell.
        values = {
            key: value if key == "defaults" else escaped(value) for key, value in _interpreted(words, path).items()
        }
        return LoadedFile(self.provider, self.full_path(), to_omegaconf(values), {"package": package}, words=words)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = list(Path(self.path, config_path).iterdir())
        configs = [path.stem for path in entries if path.suffix in _SUFFIXES]
        groups = [path.name for path in entries if path.is_dir()]
        names = {ObjectType.CONFIG: configs, ObjectType.GROUP: groups, None: configs + groups}[results_filter]
        return sorted({name for name in names if not name.startswith(("_", "."))})
