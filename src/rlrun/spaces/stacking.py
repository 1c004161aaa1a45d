"""Frame stacking."""

from typing import Protocol

import numpy as np

from rlrun.spaces.leaves import Observation


class Layout(Protocol):
    """What stacking needs of an `ObservationSpec`."""

    shapes: dict[str, tuple[int, ...]]
    dtypes: dict[str, np.dtype]
    frames: dict[str, int]


class FrameStack:
    """The latest frames of one env, joined along axis 0 of each entry: oldest first, zeros before a reset."""

    def __init__(self, spec: Layout, out: Observation | None = None) -> None:
        """`out` holds the arrays to keep the stack in, such as one row of a batch."""
        self.stacked = out or {key: np.zeros(shape, spec.dtypes[key]) for key, shape in spec.shapes.items()}
        self.newest: Observation = {}  # views of the last frame
        self._shifts: list[tuple[np.ndarray, np.ndarray]] = []
        for key, stack in self.stacked.items():
            width = len(stack) // spec.frames[key]
            self.newest[key] = stack[-width:]
            if spec.frames[key] > 1:
                self._shifts.append((stack[:-width], stack[width:]))

    def reset(self) -> None:
        for stack in self.stacked.values():
            stack.fill(0)

    def make_room(self) -> None:
        """Drop the oldest frame, so that the next can be written into `newest`."""
        for older, newer in self._shifts:
            older[...] = newer

    def push(self, frame: Observation) -> Observation:
        """Add an encoded frame. Returns a copy of the stack."""
        self.make_room()
        for key, newest in self.newest.items():
            newest[...] = frame[key]
        return self.copy()

    def copy(self) -> Observation:
        return {key: stack.copy() for key, stack in self.stacked.items()}
