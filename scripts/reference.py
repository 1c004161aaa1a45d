"""Writes the generated parts of docs/reference.md, from conf/, and of docs/algorithms.md, from the registry.

python scripts/reference.py
"""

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
from rlrun.settings.algorithm import ALL_ACTIONS, Supports


def config_reference() -> Iterator[str]:
    yield "## The run"
    yield _key_table(BUILT_IN / "config.yaml", "")
    for group in GROUPS:
        yield f"## {group}"
        for file in sorted((BUILT_IN / group).glob("*.yaml")):
            yield f"### {group}/{file.stem}"
            yield " ".join([_as_text(description(file)), *_inherited(file, group)])
            if keys := _key_table(file, "" if "@package _global_" in file.read_text() else f"{group}."):
                yield keys
    for group in ("experiment", "preset"):
        yield f"## {group}"
        files = sorted((BUILT_IN / group).glob("*.yaml"))
        links = {f"[`{file.stem}`](../conf/{group}/{file.name})": _as_text(description(file)) for file in files}
        yield table([f"`{group}=`", "is"], map(table_line, links.items()))


def _inherited(file: Path, group: str) -> Iterator[str]:
    for entry in yaml.safe_load(file.read_text()).get("defaults", []):
        if isinstance(entry, dict):
            yield from (f"Picks `{key.removeprefix('override /')}={option}`." for key, option in entry.items())
        elif entry != "_self_":
            yield f"Starts from [{entry}](#{group}{entry})."


def _key_table(file: Path, prefix: str) -> str:
    text = file.read_text()
    lines = [table_line(cells) for cells in _keys(yaml.compose(text), text.splitlines(), prefix)]
    return table(["key", "default", "meaning"], lines) if lines else ""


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
    return re.sub(r"([*<\[]|(?<!\w)_)", r"\\\1", comment)


def algorithm_table() -> Iterator[str]:
    composer, lines, papers = Composer(), [], {}
    for name, entry in ALGORITHMS.items():
        supports, usual = entry.settings.supports, composer.compose([f"algo={name}", "preset=none"]).settings
        replays = sorted(supports.replays, key=lambda replay: replay != usual.replay.name)
        optimizer = usual.optimizer.name + (" only" if supports.optimizers == (usual.optimizer.name,) else "")
        observations = "any" if supports.learns_policy else "one image"
        masks = "" if supports.actions == ("continuous",) else "yes" if supports.action_masks else "no"
        cells = [f"`{name}`", observations, _actions(supports), masks, _models(supports), ", ".join(replays), optimizer]
        lines.append(table_line(cells))
        papers.setdefault(inspect.getmodule(import_object(str(entry.target), name)), []).append(name)
    yield table(["`algo=`", "observations", "actions", "action masks", "models", "replays", "optimizer"], lines)
    yield "## Papers, and where the code departs from them"
    for module, names in papers.items():
        source = Path(inspect.getfile(module)).name
        yield f"### {', '.join(names)}"
        yield f"{_as_text(inspect.getdoc(module) or '')}\n\nSource: [{source}](../src/rlrun/algorithms/{source})."


def _actions(supports: Supports) -> str:
    if supports.actions == ALL_ACTIONS and supports.unbounded_actions:
        return "any"
    bounded = "" if supports.unbounded_actions else "bounded "
    return ", ".join(bounded * (kind == "continuous") + kind for kind in supports.actions)


def _models(supports: Supports) -> str:
    if supports.models:
        return ", ".join(supports.models)
    recurrent = [name for name, entry in MODELS.items() if entry.settings.recurrent]
    return "any" if supports.recurrent else f"not {' or '.join(recurrent)}"


def generated_pages() -> dict[Path, str]:
    sections = {DOCS / "reference.md": config_reference(), DOCS / "algorithms.md": algorithm_table()}
    return {page: with_generated(page, parts) for page, parts in sections.items()}


if __name__ == "__main__":
    for page, text in generated_pages().items():
        page.write_text(text)
