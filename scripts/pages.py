"""Writing tables into the generated part of a page under docs/."""

from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
START, END = "<!-- generated: do not edit from here -->", "<!-- to here -->"


def table_line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def table(header: Sequence[str], lines: Iterable[str]) -> str:
    return "\n".join([table_line(header), "|---" * len(header) + "|", *lines])


def with_generated(page: Path, sections: Iterable[str]) -> str:
    """The page's text, with these sections between its markers."""
    before, _, rest = page.read_text().partition(START)
    return "\n\n".join([before + START, *sections, END + rest.partition(END)[2]])
