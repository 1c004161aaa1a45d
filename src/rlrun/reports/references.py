"""Stated scores that count as 0 and 1 on each env, such as a random agent's and a human's."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rlrun.errors import Refusal, suggest
from rlrun.files import typed_path

_ATARI = Path(__file__).with_name("atari_references.csv")
_HEADINGS = (("env", "game"), ("low", "random", "min"), ("high", "human", "expert", "max"))
_EXAMPLE = "Write the line env,low,high and then one such as CartPole-v1,22,500 for each env."
_RETURN = re.compile(r"(^|[/_])return(_last_100|_greedy|_exploring)?$")


@dataclass(frozen=True)
class References:
    """The two reference scores of each env, and where they came from."""

    source: str  # as typed after `normalize=`
    meaning: str  # such as "0 is ... and 1 ..."
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def read(cls, source: str | Mapping[str, Sequence[float]]) -> "References":
        """`source` is `atari`, a CSV file, or each env's low and high score."""
        if isinstance(source, Mapping):
            ranges = {env: _range(scores, f"normalize[{env!r}]") for env, scores in source.items()}
            return cls("{...}", "0 and 1 are the stated references", ranges)
        if source == "atari":
            return cls(source, "0 is a random agent's score and 1 a human's", _read_file(_ATARI, source))
        return cls(source, f"0 and 1 are the references in {source}", _read_file(typed_path(source), source))

    def of(self, env: str) -> tuple[float, float]:
        """The scores that count as 0 and 1 on an env. An env that has none is refused."""
        if env not in self.ranges:
            way_out = suggest(env, self.ranges) if self.source != "atari" else "It covers the 57 usual games."
            raise Refusal(
                f"normalize={self.source} has no reference scores for {env}. {way_out} "
                "Name a file that has a line for every env, or leave that env's runs out."
            )
        return self.ranges[env]

    def require_fit(self, measured: str) -> None:
        """Refuse to measure anything but a return against Atari's references, which are returns."""
        if self.source == "atari" and not _RETURN.search(measured):
            raise Refusal(f"normalize=atari holds returns, so it cannot scale {measured}. Leave it out.")


def _read_file(path: Path, source: str) -> dict[str, tuple[float, float]]:
    ranges: dict[str, tuple[float, float]] = {}
    try:
        for place, (env, *scores) in _rows(path.read_text(encoding="utf-8-sig").splitlines(), f"normalize={source}"):
            if ranges.setdefault(env, low_and_high := _range(scores, place)) != low_and_high:
                raise Refusal(f"{place} gives {env!r} other scores than an earlier line does. Keep one of the two.")
    except (OSError, UnicodeError, csv.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refusal(f"normalize={source} must be atari or a CSV file in UTF-8, but: {cause}.") from None
    if not ranges:
        raise Refusal(f"normalize={source} has no scores under the headings env, low and high. {_EXAMPLE}")
    return ranges


def _rows(lines: list[str], source: str) -> Iterator[tuple[str, list[str]]]:
    """The env and the two scores on each line below the headings, with that line's name for an error message."""
    columns: list[int] | None = None
    for number, line in enumerate(lines, start=1):
        if columns is None:
            delimiter = max(",;\t", key=line.count)
            columns = _columns(headings := _cells(line, delimiter))
        elif not line.startswith("#") and any(cells := _cells(line, delimiter)):
            place = f"{source}, line {number}"
            if len(cells) != len(headings):
                raise Refusal(f"{place} has {len(cells)} cells for {len(headings)} columns. Write numbers as 1234.5.")
            yield place, [cells[column].replace("\N{MINUS SIGN}", "-") for column in columns]


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _columns(headings: list[str]) -> list[int] | None:
    """Where the env, the low and the high score are, if these are headings that name each of them once."""
    found = [[i for i, heading in enumerate(headings) if heading.lower() in names] for names in _HEADINGS]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else None


def _range(scores: Sequence[str] | Sequence[float], place: str) -> tuple[float, float]:
    try:
        low, high = map(float, scores)
    except (TypeError, ValueError):
        raise Refusal(f"{place}: {scores} must be two numbers, written as -1234.5 is.") from None
    if not (math.isfinite(high - low) and high > low):
        raise Refusal(f"{place}: the high score, {high}, must be finite and above the low one, {low}.")
    return low, high
