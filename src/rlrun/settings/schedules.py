"""Values that change over a run, written without commas so that they can be swept: `linear:3e-4:0`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rlrun.errors import suggest


def _linear(progress: float, start: float, end: float = 0.0, reached_at: float = 1.0) -> float:
    share = min(progress / reached_at, 1.0)
    return (1 - share) * start + share * end


def _cosine(progress: float, start: float, end: float = 0.0) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _middle_drop(progress: float, start: float) -> float:
    return start * (1 - progress if progress <= 0.25 else 0.075)


def _double_middle_drop(progress: float, start: float) -> float:
    return start * 0.125 if progress > 0.75 else _middle_drop(progress, start)


# name: (the value at a fraction of the run, how the schedule is written)
SHAPES: dict[str, tuple[Callable[..., float], str]] = {
    "constant": (lambda progress, value: value, "constant:VALUE"),
    "linear": (_linear, "linear:START[:END[:FRACTION]]"),
    "cosine": (_cosine, "cosine:START[:END]"),
    "double_linear_con": (lambda progress, start: start * max(1 - 2 * progress, 0.125), "double_linear_con:START"),
    "middle_drop": (_middle_drop, "middle_drop:START"),
    "double_middle_drop": (_double_middle_drop, "double_middle_drop:START"),
}


@dataclass(frozen=True)
class Schedule:
    """A value as a function of the run's progress: the name of one of `SHAPES`, and its numbers."""

    shape: str
    numbers: tuple[float, ...]

    @classmethod
    def parse(cls, written: "str | float | Schedule") -> "Schedule":
        """Read a number, or a text such as `linear:3e-4:0`. Raises ValueError, saying what is wrong."""
        if isinstance(written, Schedule):
            return written
        if isinstance(written, bool) or not isinstance(written, str | int | float):
            raise ValueError("must be a number or a schedule such as linear:3e-4:0")
        shape, *words = str(written).split(":")
        if not words:
            shape, words = "constant", [shape]
        if shape not in SHAPES:
            raise ValueError(f"has no schedule named {shape}. {suggest(shape, SHAPES)}")
        try:
            numbers = tuple(float(word) for word in words)
        except ValueError:
            raise ValueError("must be a number or a schedule such as linear:3e-4:0") from None
        usage = SHAPES[shape][1]
        if len(numbers) > usage.count(":"):
            raise ValueError(f"has too many parts; write {usage}")
        if not all(math.isfinite(number) and number >= 0 for number in numbers):
            raise ValueError("must be finite and not negative")
        if len(numbers) == 3 and not 0 < numbers[2] <= 1:
            raise ValueError(f"needs a FRACTION above 0 and at most 1 in {usage}")
        return cls(shape, numbers)

    def __call__(self, progress: float) -> float:
        """The value once the fraction `progress` of the run's steps is done."""
        return SHAPES[self.shape][0](min(progress, 1.0), *self.numbers)

    @property
    def peak(self) -> float:
        """The largest value that it takes."""
        return max(self.numbers[:2])

    def written(self) -> str | float:
        """The form that `parse` reads back."""
        if self.shape == "constant":
            return self.numbers[0]
        return ":".join([self.shape, *(repr(number).removesuffix(".0") for number in self.numbers)])
