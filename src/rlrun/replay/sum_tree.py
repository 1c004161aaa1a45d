"""A sum tree, for sampling items in proportion to their mass."""

import numpy as np

# Wide nodes keep the tree shallow, and numpy's cost is in the number of levels, not in their width.
_CHILDREN = 32


class SumTree:
    """Holds a mass for each of `size` leaves. Setting one, or finding one by cumulative mass, takes O(log size)."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # from the leaves up, each [nodes above, children]
        while not self._levels or size > 1:
            size = -(-size // _CHILDREN)
            self._levels.append(np.zeros((size, _CHILDREN)))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def set(self, index: np.ndarray, mass: np.ndarray | float) -> None:
        """Set the masses of these leaves, which may repeat. Sums are recomputed, so rounding never builds up."""
        self.leaves[index] = mass
        for below, above in zip(self._levels, self._levels[1:], strict=False):
            index = index // _CHILDREN
            changed = index if len(index) < len(below) else slice(len(below))  # whichever is less work
            above.reshape(-1)[changed] = below[changed].sum(1)

    def find(self, position: np.ndarray) -> np.ndarray:
        """The leaf at each position [N] along the masses laid end to end. Never one without mass."""
        node, each = np.zeros(len(position), np.int64), np.arange(len(position))
        for level in reversed(self._levels):
            ends = level[node].cumsum(1)
            position = np.minimum(position, np.nextafter(ends[:, -1], 0))
            child = (ends > position[:, None]).argmax(1)
            position = position - np.where(child, ends[each, child - 1], 0)
            node = node * _CHILDREN + child
        return node
