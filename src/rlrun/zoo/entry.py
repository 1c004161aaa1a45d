"""A Zoo entry whose settings are taken out one by one, so that whatever is left can be named."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.config.yaml_files import interpret_file, load, read_text
from rlrun.envs.atari_ids import atari_protocol
from rlrun.errors import Refusal, suggest
from rlrun.zoo.literals import Code, holds_code, literal

_MOST_VALUES = 50_000  # A Zoo file holds the entries of many envs.
_LONGEST_VALUE_SHOWN = 120


class Entry:
    """The settings of an entry, or of a dict within it such as `policy_kwargs`."""

    def __init__(self, values: dict[Any, Any], prefix: str = "", notes: list[str] | None = None) -> None:
        self._values, self._prefix = dict(values), prefix
        self._notes = [] if notes is None else notes
        self._sections: list[Entry] = []

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def take(self, key: str, default: Any = None) -> Any:
        """A setting's value, or else Stable-Baselines3's `default`."""
        value = self._values.pop(key, default)
        if holds_code(value):
            self.drop(key, value, "it is Python code, which is never run")
            return default
        return value

    def number(self, key: str, default: float | None) -> Any:
        """Like `take`, for a number. A whole one becomes an int, as the Zoo writes counts such as `!!float 1e6`."""
        value = self.take(key, default)
        if value is None and default is None:
            return None
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < math.inf:
            raise self.refusal(key, value, "must be a number, without quotes")
        return int(value) if value == int(value) else value

    def flag(self, key: str, default: bool) -> bool:
        """Like `take`, for true or false."""
        if (value := self.take(key, default)) not in (True, False):
            raise self.refusal(key, value, "must be true or false")
        return bool(value)

    def class_name(self, key: str, choices: dict[str, Any], default: str) -> str:
        """The last part of a name such as `nn.ReLU` if that is among `choices`, and otherwise `default`."""
        value = self._values.pop(key, default)
        if (name := str(value).rpartition(".")[2]) in choices:
            return name
        self.drop(key, value, f"rlrun has {', '.join(choices)}, and the experiment uses {default}")
        return default

    def section(self, key: str, value: Any = None) -> "Entry":
        """A dict of further settings, which may be written as Python. It is `value` if that was taken already."""
        written = self._values.pop(key, value)
        values = literal(written) if isinstance(written, str) else {} if written is None else written
        if not isinstance(values, dict):
            why = "it is Python code, which is never run" if isinstance(values, Code) else "it is not a dict"
            self.drop(key, values, why)
        section = Entry(values if isinstance(values, dict) else {}, f"{self._prefix}{key}.", self._notes)
        self._sections.append(section)
        return section

    def drop(self, key: str, value: Any, why: str) -> None:
        """Note that a setting is not carried over, or not exactly."""
        self._notes.append(f"{self._prefix}{key}: {_shown(value)} ({why})")

    def refusal(self, key: str, value: Any, why: str) -> Refusal:
        return Refusal(f"{self._prefix}{key}: {_shown(value)} {why}.")

    def not_carried_over(self) -> list[str]:
        """A line for each setting that was dropped or never taken."""
        return [*self._notes, *self._left()]

    def _left(self) -> Iterator[str]:
        for key, value in self._values.items():
            yield f"{self._prefix}{key}: {_shown(value)} (rlrun has no such setting)"
        for section in self._sections:
            yield from section._left()


def _shown(value: Any) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_VALUE_SHOWN else f"{text[:_LONGEST_VALUE_SHOWN]}..."


def read_entry(file: Path, name: str) -> tuple[str, Entry]:
    """The entry that the Zoo would use for the env `name`, and that entry's own name."""
    if file.suffix == ".py":
        raise Refusal(f"{file} is Python code, which is never run. Write the entry in a YAML file.")
    try:
        entries = load(read_text(file), file, max_values=_MOST_VALUES) if file.is_file() else None
    except OSError as error:
        raise Refusal(f"{file} cannot be read: {error.strerror}.") from None
    if entries is None:
        raise Refusal(f"{file} is not a file. Name one from the folder hyperparams in a clone of RL Baselines3 Zoo.")
    candidates = [name, *["atari"] * bool(atari_protocol(name)), "default"]
    if (found := next((each for each in candidates if each in entries), None)) is None:
        raise Refusal(f"{file} has no entry for {name}. {suggest(name, map(str, entries))}")
    if not isinstance(entries[found], dict):
        raise Refusal(f"{file}: {found} must hold settings, each on an indented line such as `n_timesteps: 1000`.")
    return found, Entry(interpret_file(entries[found], file))
