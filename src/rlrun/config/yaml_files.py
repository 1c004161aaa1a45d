"""Reads and writes YAML, with limits on what a file can cost, and refusals that name the line."""

import json
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, ClassVar

import yaml
from yaml.constructor import ConstructorError

from rlrun.config.trees import MISSING, Tree
from rlrun.config.yaml_scalars import PlainScalar, interpret, scalar_value
from rlrun.errors import Refusal

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 5_000  # with aliases written out
MAX_REPEATED = 5_000  # values that a text's aliases stand for

_PACKAGE_LINE = re.compile(r"#\s*@package\s+(\S+)")
_CHARACTERS_PER_VALUE = 200  # a long text counts as several values
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAG = "!plain"
# What comes along when YAML is copied from a page or typed in the wrong editor.
_COMMON_MISTAKES: dict[str, Callable[[str], bool]] = {
    "YAML is indented with spaces, never tabs.": lambda line: line.lstrip(" ").startswith("\t"),
    "Replace its non-breaking space with an ordinary one.": lambda line: "\N{NO-BREAK SPACE}" in line,
    "Delete the ``` lines.": lambda line: "```" in line,
    "Within [ ] or { }, put a ${reference} in quotes.": lambda line: bool(re.search(r"[\[{,] *(\w+: +)?\$\{", line)),
}


def read_text(path: Path) -> str:
    """The text of a config file, which may be UTF-8 or UTF-16, with or without a BOM."""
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
    """A file's first comment, which `rlrun list` shows beside its option."""
    comments = [line for line in leading_comments(read_text(path)) if not _PACKAGE_LINE.match(line)]
    return comments[0].lstrip("# ") if comments else ""


def declared_package(text: str) -> str | None:
    """The package that a file's `# @package` line names."""
    return next((match[1] for line in leading_comments(text) if (match := _PACKAGE_LINE.match(line))), None)


def interpret_file(raw: Tree, path: Path) -> Tree:
    """`interpret`, with the file's name in a refusal."""
    try:
        return interpret(raw)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


class _Loader(yaml.CSafeLoader):
    """Leaves each unquoted value a `PlainScalar`, and refuses keys that would be lost."""

    yaml_constructors: ClassVar = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if tag not in {f"{_TAG}{name}" for name in ("timestamp", "set", "omap", "pairs")}
    } | dict.fromkeys([_PLAIN_TAG, f"{_TAG}merge"], lambda _, node: PlainScalar(node.value))

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> Any:
        is_plain = kind is yaml.ScalarNode and implicit[0] and value != "<<"
        return _PLAIN_TAG if is_plain else super().resolve(kind, value, implicit)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        own = {key_node for key_node, _ in node.value}
        self.flatten_mapping(node)  # What `<<` brings comes first, and may be overridden.
        mapping, seen = {}, set()
        for key_node, value_node in node.value:
            key = self._key(key_node, value_node)
            if key in seen:
                raise ConstructorError(None, None, f"found duplicate key {key_node.value}", key_node.start_mark)
            if key_node in own:
                seen.add(key)
            mapping[key] = self.construct_object(value_node, deep)
        return mapping

    def _key(self, node: yaml.Node, value_node: yaml.Node) -> Hashable:
        if not isinstance(node, yaml.ScalarNode):
            raise ConstructorError(None, None, "a key cannot be a list or a dict", node.start_mark)
        key = self.construct_object(node)
        if not isinstance(key, PlainScalar):
            return key
        if (":" in key or "=" in key) and value_node.tag == _PLAIN_TAG and not value_node.value:
            problem = f"{key} has no value. Write `key: value`, with a space after the colon"
            raise ConstructorError(None, None, problem, node.start_mark)
        return str(key) if scalar_value(key) is MISSING else scalar_value(key)


def load(
    text: str, where: object, max_depth: int = MAX_DEPTH, max_values: int = MAX_VALUES, loader: Any = _Loader
) -> Tree:
    """One YAML document as a dict, with its unquoted scalars left for `interpret`. `where` names it in a refusal."""
    try:
        _check_shape(text, where, max_depth, max_values)
        return yaml.load(text, loader)
    except Refusal:
        raise
    except yaml.MarkedYAMLError as error:
        raise Refusal(f"{where}, {_explain(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.index(chr(error.character)))
        raise Refusal(
            f"{where}, line {line + 1}: {error.reason}. Delete the character U+{error.character:04X}."
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # such as from `!!int x`
        raise Refusal(f"{where} has a value that cannot be read: {' '.join(str(error).split())}") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    for line in lines:
        for advice, applies in _COMMON_MISTAKES.items():
            if applies("".join(text.splitlines()[line : line + 1])):
                return f"line {line + 1}: {error.problem}. {advice}"
    return f"line {lines[0] + 1}: {error.problem}."


def _check_shape(text: str, where: object, max_depth: int, max_values: int) -> None:
    """Refuse, before anything is built, a text that is no mapping or whose nesting or aliases explode."""
    total = repeated = 0
    open_nodes: list[tuple[str | None, int]] = []  # each collection's anchor, and the total at its start
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        assert event.start_mark
        line = f"{where}, line {event.start_mark.line + 1}"
        if isinstance(event, yaml.DocumentStartEvent) and total:
            raise Refusal(f"{line}: a second document begins here, and a config is one. Delete this --- line.")
        if not total and isinstance(event, yaml.ScalarEvent | yaml.SequenceStartEvent):
            if getattr(event, "value", None) == "":
                break
            raise Refusal(f"{line}: a config is made of `key: value` lines, with a space after each colon.")
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            sizes[event.anchor] = MAX_REPEATED + 1  # Until it is closed, an alias to it would repeat without end.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            repeated += sizes.get(event.anchor, 1)
            total += sizes.get(event.anchor, 1)
        if len(open_nodes) > max_depth:
            raise Refusal(f"{line}: a config may be nested {max_depth} levels deep at most.")
        if total > max_values or repeated > MAX_REPEATED:
            most = max_values if total > max_values else MAX_REPEATED
            raise Refusal(f"{line}: a config may hold {most:,} values at most, with its aliases written out.")
    if not total:
        raise Refusal(f"{where} is empty, or holds only comments. If it is meant to set nothing, write {{}} in it.")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        quote = None if type(scalar_value(data)) is str else "'"
        # Only double quotes keep every kind of line break.
        return self.represent_scalar(f"{_TAG}str", data, quote if data.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(value: Any, allow_unicode: bool = True) -> str:
    """YAML that means the same to rlrun and to any other reader: a string that looks like another type is quoted."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=allow_unicode).removesuffix("...\n")
