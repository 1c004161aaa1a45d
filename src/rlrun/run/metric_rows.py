"""The rows of a metrics.jsonl, which may be growing, cut short or damaged."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def read_rows(file: Path) -> Iterator[dict[str, float]]:
    """Every sound row, oldest first, without holding a long history in memory."""
    with suppress(FileNotFoundError), file.open("rb") as lines:
        yield from filter(None, map(parse_row, lines))


def parse_row(line: bytes) -> dict[str, float] | None:
    """Its numbers by name. None for a damaged line, which must not cost the run its other rows."""
    try:
        row = json.loads(line)
        when = {"step": int(row["step"]), "time": float(row["time"])}
    except (ValueError, TypeError, KeyError, OverflowError):
        return None
    return {name: value for name, value in row.items() if isinstance(value, int | float)} | when
