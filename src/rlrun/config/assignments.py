"""Overrides that come from Python. Each reads as it would be typed, and carries its value, which is never parsed."""

from collections.abc import Sequence
from typing import Any, Self

from rlrun.config.references import escaped
from rlrun.config.trees import written


class Assignment(str):
    """One key with its value."""

    key: str  # with any `+`
    value: Any  # with each `${` escaped, so that text stays text

    @classmethod
    def of(cls, key: str, value: Any, shown_as: str | None = None) -> Self:
        """`shown_as` is the key that the user gave, such as `env` for `env._target_`."""
        assignment = cls(f"{shown_as or key}={written(value)}")
        assignment.key, assignment.value = key, escaped(value)
        return assignment


class Alternatives(str):
    """One key of a sweep with its values."""

    assignments: Sequence[Assignment]

    @classmethod
    def of(cls, key: str, assignments: Sequence[Assignment]) -> Self:
        alternatives = cls(f"{key}={','.join(each.partition('=')[2] for each in assignments)}")
        alternatives.assignments = assignments
        return alternatives
