"""The rows of a metrics.jsonl, which may be growing, cut short or damaged."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rlrun.files import write_atomically


def read_rows(file: Path) -> Iterator[dict[str, float]]:
    """Yield every undamaged row, oldest first, without holding a long history in memory."""
    with suppress(FileNotFoundError), file.open("rb") as lines:
        yield from filter(None, map(parse_row, lines))


def parse_row(line: bytes) -> dict[str, float] | None:
    """A line's numbers by name, or None for a damaged line, which must not cost the run its other rows."""
    try:
        row = json.loads(line)
        when = {"step": int(row["step"]), "time": float(row["time"])}
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    return {name: value for name, value in row.items() if isinstance(value, int | float)} | when


def rewind(file: Path, size: int, step: int) -> bool:
    """Drop the rows written after a checkpoint, at which the file had `size` bytes. Returns whether none is missing."""
    content = file.read_bytes() if file.exists() else b""
    kept = content.replace(b"\r\n", b"\n")[:size]
    last_row = parse_row(kept[kept.rfind(b"\n", 0, -1) + 1 :])
    is_as_left = len(kept) == size and kept[-1:] == b"\n" and (last_row is None or last_row["step"] <= step)
    if size and not is_as_left:
        lines = (line for line in content.splitlines() if (row := parse_row(line)) and row["step"] <= step)
        kept = b"".join(line + b"\n" for line in lines)
    if kept != content or file.is_symlink() or not file.exists():  # Rows are never appended to what a link names.
        write_atomically(file, kept)
    return len(kept) >= size
