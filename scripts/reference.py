"""Writes the generated parts of docs/reference.md, from conf/, and of docs/algorithms.md, from the registry.

python scripts/reference.py
"""

import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from pages import DOCS, table, table_line, with_generated

from rlrun.config.compose import Composer
from rlrun.config.library import BUILT_IN, GROUPS
from rlrun.config.registry import ALGORITHMS, MODELS
from rlrun.config.yaml_files import description
from rlrun.importing import import_object
from rlrun.settings.algorithm import ALL_ACTIONS, WITH_MIXED_ACTIONS, Supports


def config_reference() -> Iterator[str]:
    """The sections of reference.md: a table for each file of conf/, then the experiments and the presets."""
    yield "## The run"
    yield _key_table(BUILT_IN / "config.yaml", None)
    for group in GROUPS:
        yield f"## {group}"
        for file in sorted((BUILT_IN / group).glob("*.yaml")):
            yield f"### {group}/{file.stem}"
            yield " ".join([_as_text(description(file)), *_defaults_in_words(file, group)])
            if keys := _key_table(file, group):
                yield keys
    for group in ("experiment", "preset"):
        yield f"## {group}"
        yield f"Each of these is a file in `conf/{group}/`."
        files = sorted((BUILT_IN / group).glob("[!_]*.yaml"))
        lines = [table_line([f"`{file.stem}`", _as_text(description(file))]) for file in files]
        yield table([f"`{group}=`", "description"], lines)


def _defaults(file: Path) -> list[str | dict[str, str]]:
    entries = [entry for entry in yaml.safe_load(file.read_text()).get("defaults", []) if entry != "_self_"]
    return [entry.partition("@")[0] if isinstance(entry, str) else entry for entry in entries]


def _defaults_in_words(file: Path, group: str) -> Iterator[str]:
    for entry in _defaults(file):
        if isinstance(entry, dict):
            yield from (f"It selects `{key.removeprefix('override /')}={option}`." for key, option in entry.items())
        else:
            yield f"It inherits the keys of [`{entry}`](#{group}{entry})."


def _key_table(file: Path, group: str | None) -> str:
    """A key that a file only gives a new value takes its meaning from the file that introduces it."""
    others = [(path, other) for other in GROUPS if other != group for path in sorted((BUILT_IN / other).glob("*.yaml"))]
    meanings: dict[str, str] = {}
    for source, its_group in [*((path, group) for path in _lineage(file)), *others]:
        for key, _, meaning in _keys_of(source, its_group):
            if meaning and (source.parent == file.parent or key.startswith(f"`{its_group}.")):
                meanings.setdefault(key, meaning)
    lines = [table_line([key, value, meanings.get(key, "")]) for key, value, _ in _keys_of(file, group)]
    return table(["key", "default", "meaning"], lines) if lines else ""


def _lineage(file: Path) -> Iterator[Path]:
    """A file, and then those that it inherits from."""
    yield file
    for entry in _defaults(file):
        if isinstance(entry, str) and (parent := file.with_name(f"{entry}.yaml")).exists():
            yield from _lineage(parent)


@functools.cache
def _keys_of(file: Path, group: str | None) -> list[list[str]]:
    text = file.read_text()
    prefix = "" if group is None or "@package _global_" in text else f"{group}."
    return list(_keys(yaml.compose(text), text.splitlines(), prefix))


def _keys(mapping: yaml.MappingNode, lines: list[str], prefix: str) -> Iterator[list[str]]:
    """Each value as it is written, with the comments above its line and on it."""
    for key, value in mapping.value:
        if key.value in ("defaults", "name"):
            continue
        number = key.start_mark.line
        meaning, above = [lines[number].partition("  # ")[2]], number - 1
        while lines[above].startswith("  #"):
            meaning.insert(0, lines[above].lstrip(" #"))
            above -= 1
        cells = f"`{prefix}{key.value}`", _as_text(" ".join(meaning).strip())
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            if cells[1]:
                yield [f"`{prefix}{key.value}.*`", "", cells[1]]
            yield from _keys(value, lines, f"{prefix}{key.value}.")
        else:
            written = lines[number][value.start_mark.column : value.end_mark.column]
            yield [cells[0], "" if written == "???" else f"`{written}`", cells[1]]


def _as_text(comment: str) -> str:
    """Escape what Markdown would read as markup, except in code: spans in backticks, and indented lines."""
    parts = re.split(r"(`[^`]*`|^ {4}.*)", comment, flags=re.MULTILINE)
    parts[::2] = [re.sub(r"([*\[]|(?<!\w)_)", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


def algorithm_table() -> Iterator[str]:
    """The sections of algorithms.md: what each algorithm supports, then the docstring of each one's file."""
    composer, lines, papers = Composer(), [], {}
    for name, entry in ALGORITHMS.items():
        supports = entry.settings.supports
        usual = composer.compose([f"algo={name}", "preset=plain", *["data=RUN"] * supports.offline]).settings
        replays = sorted(supports.replays, key=lambda replay: replay != usual.replay.name)
        optimizer = usual.optimizer.name + (" only" if supports.optimizers == (usual.optimizer.name,) else "")
        observations = "any" if supports.learns_policy else "one image"
        masks = "n/a" if supports.actions == ("continuous",) else "yes" if supports.action_masks else "no"
        cells = [f"`{name}`", observations, _actions(supports), masks, _models(supports), ", ".join(replays), optimizer]
        lines.append(table_line(cells))
        papers.setdefault(inspect.getmodule(import_object(str(entry.target), name)), []).append(name)
    yield table(["`algo=`", "observations", "actions", "action masks", "models", "replays", "optimizer"], lines)
    yield "## Papers, and how the code differs from them"
    for module, names in papers.items():
        source = Path(inspect.getfile(module)).name
        yield f"### {', '.join(names)}"
        yield f"{_as_text(inspect.getdoc(module) or '')}\n\nThe code is in `rlrun/algorithms/{source}`."


def _actions(supports: Supports) -> str:
    if supports.actions in (ALL_ACTIONS, WITH_MIXED_ACTIONS) and supports.unbounded_actions:
        return "any" if "mixed" in supports.actions else "any but mixed"
    bounded = "" if supports.unbounded_actions else "bounded "
    return ", ".join(bounded * (kind == "continuous") + kind for kind in supports.actions)


def _models(supports: Supports) -> str:
    if supports.models:
        return ", ".join(supports.models)
    recurrent = [name for name, entry in MODELS.items() if entry.settings.recurrent]
    return "any" if supports.recurrent else f"not {' or '.join(recurrent)}"


def generated_pages() -> dict[Path, str]:
    """The text that each of the two pages should have."""
    sections = {DOCS / "reference.md": config_reference(), DOCS / "algorithms.md": algorithm_table()}
    return {page: with_generated(page, parts) for page, parts in sections.items()}


if __name__ == "__main__":
    for page, text in generated_pages().items():
        page.write_text(text)
