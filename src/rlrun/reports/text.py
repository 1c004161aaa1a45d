"""Settings and tables as plain text, in which nothing that a user wrote is markup or a terminal's command."""

from collections.abc import Mapping, Sequence
from typing import Any

from rlrun.config.trees import written


def label_of(settings: Mapping[str, Any]) -> str:
    """Settings as the overrides that would choose them, such as `algo=ppo seed=1`."""
    return " ".join(f"{key.removesuffix('.name')}={written(value)}" for key, value in settings.items())


def printable(text: str) -> str:
    """The text with its control characters escaped."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    """A count and its noun, such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None) -> str:
    """Format a score with four significant digits, and never an exponent for a large one."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows as aligned columns. Lines are never wrapped or cut, so that they can be searched and pasted."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
