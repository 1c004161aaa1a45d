"""The reasons why a step with a user's code cannot be compiled, each with the way out."""

from pathlib import Path


class Problem(BaseException):
    """Ends a recording. It is not an `Exception`, so that it passes through a user's `except Exception`."""

    def __init__(self, what: str, way_out: str, line: str | None = None) -> None:
        self.what, self.way_out, self.line = what, way_out, line

    def __str__(self) -> str:
        return f"{self.what}{f' ({self.line})' if self.line else ''}. {self.way_out}."


class NotAskedFor(Problem):
    """The step runs code of a class that does not say `compilable = True`, or of no class at all."""


def source_line(file: str, number: int) -> str:
    """A place in a user's code, as messages give it."""
    return f"{Path(file).name}, line {number}"
