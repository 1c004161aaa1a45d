"""Ring buffers of named columns, whose rows keep counting up as old ones are overwritten."""

import math

import numpy as np
from numpy.typing import DTypeLike

from rlrun.interfaces import Journal, JournalPieces

Layout = dict[str, tuple[tuple[int, ...], DTypeLike]]  # each column's row shape and type
Rows = dict[str, np.ndarray]


def row_bytes(layout: Layout) -> int:
    """Return the size of one row in bytes."""
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values())


class Ring:
    """Holds the newest `size` rows of some columns. Row number n is at position n % size."""

    def __init__(self, layout: Layout, size: int) -> None:
        self.layout, self.size = layout, size
        # The system commits these pages only as they are written.
        self.columns = {name: np.zeros((size, *shape), dtype) for name, (shape, dtype) in layout.items()}

    def write(self, start: int, rows: Rows) -> None:
        """Write rows from number `start` on."""
        for name, values in rows.items():
            skipped = max(len(values) - self.size, 0)
            first, column = (start + skipped) % self.size, self.columns[name]
            room = min(self.size - first, len(values) - skipped)
            column[first : first + room] = values[skipped : skipped + room]
            if wrapped := len(values) - skipped - room:
                column[:wrapped] = values[-wrapped:]

    def read(self, start: int, stop: int) -> Rows:
        """Return a copy of the rows numbered from `start` up to `stop`."""
        places = np.arange(start, stop) % self.size
        return {name: column[places] for name, column in self.columns.items()}

    def journal(self, start: int, stop: int) -> Journal:
        """Offer these rows to a checkpoint, which writes only those that it does not have yet."""
        return Journal(start, stop, row_bytes(self.layout), self.read)

    def load(self, pieces: JournalPieces) -> int | None:
        """Write a journal's saved pieces back, and return the number of their first row, if there is any."""
        starts = []
        for start, rows in pieces:
            self.write(start, {name: rows[name] for name in self.columns})
            starts.append(start)
        return min(starts, default=None)


class Queue:
    """A ring that grows instead of overwriting. Rows leave by moving `start` past them."""

    def __init__(self, layout: Layout) -> None:
        self.ring = Ring(layout, 16)
        self.start = self.stop = 0

    def __getitem__(self, place: tuple[str, np.ndarray | int]) -> np.ndarray:
        name, numbers = place
        return self.ring.columns[name][numbers % self.ring.size]

    def append(self, rows: Rows) -> np.ndarray:
        """Add rows at the end, and return their numbers."""
        numbers = self.stop + np.arange(len(next(iter(rows.values()))))
        if (needed := self.stop + len(numbers) - self.start) > self.ring.size:
            kept, self.ring = self.ring.read(self.start, self.stop), Ring(self.ring.layout, 2 * needed)
            self.ring.write(self.start, kept)
        self.ring.write(self.stop, rows)
        self.stop += len(numbers)
        return numbers

    def load(self, start: int, stop: int, pieces: JournalPieces) -> None:
        """If the oldest pieces are missing, it starts where the others do."""
        self.stop, self.ring = stop, Ring(self.ring.layout, max(2 * (stop - start), 16))
        first = self.ring.load(pieces)
        self.start = stop if first is None else max(first, start)
