"""Config files as people really save them, served to Hydra."""

import json
import re
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.errors import Refusal

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 5_000  # with aliases written out

_SUFFIXES = (".yaml", ".yml", ".YAML", ".YML")
# What comes along when YAML is copied from a page or typed in the wrong editor.
_STRAYS = {
    "\t": "YAML is indented with spaces, never tabs.",
    "\N{NO-BREAK SPACE}": "Replace its non-breaking space with an ordinary one.",
    "```": "Delete the ``` lines.",
}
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
    if not text.strip():
        raise Refusal(f"{path} is empty. If it is meant to set nothing, write {{}} in it.")
    try:
        _check_shape(text, path)
        return OmegaConf.create(text)  # type: ignore[return-value]
    except yaml.MarkedYAMLError as error:
        raise Refusal(f"{path}, {_explain(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.index(chr(error.character)))
        raise Refusal(
            f"{path}, line {line + 1}: {error.reason}. Delete the character U+{error.character:04X}."
        ) from None
    except (yaml.YAMLError, OmegaConfBaseException, ValueError) as error:
        raise Refusal(f"{path}: {' '.join(str(error).split())}") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    for line in lines:
        for stray, advice in _STRAYS.items():
            if stray in "".join(text.splitlines()[line : line + 1]):
                return f"line {line + 1}: {error.problem}. {advice}"
    return f"line {lines[0] + 1}: {error.problem}."


def _check_shape(text: str, path: Path) -> None:
    """Refuse, before anything is built, a file that is no mapping or whose nesting or aliases explode."""
    total = 0
    open_nodes: list[tuple[str | None, int]] = []  # each collection's anchor, and the total at its start
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        assert event.start_mark
        where = f"{path}, line {event.start_mark.line + 1}"
        is_text = isinstance(event, yaml.ScalarEvent) and event.value
        if not total and (is_text or isinstance(event, yaml.SequenceStartEvent)):
            raise Refusal(f"{where}: a config is made of `key: value` lines, with a space after each colon.")
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # Until it is closed, an alias to it would repeat without end.
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.NodeEvent):
            total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_nodes) > MAX_DEPTH:
            raise Refusal(f"{where}: a config may be nested {MAX_DEPTH} levels deep at most.")
        if total > MAX_VALUES:
            raise Refusal(f"{where}: a config may hold {MAX_VALUES:,} values at most, with its aliases written out.")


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
        return ConfigResult(self.provider, self.full_path(), parse(text, path), {"package": package})

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = list(Path(self.path, config_path).iterdir())
        configs = [path.stem for path in entries if path.suffix in _SUFFIXES]
        groups = [path.name for path in entries if path.is_dir()]
        names = {ObjectType.CONFIG: configs, ObjectType.GROUP: groups, None: configs + groups}[results_filter]
        return sorted({name for name in names if not name.startswith(("_", "."))})
