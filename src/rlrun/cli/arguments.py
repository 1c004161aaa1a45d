"""What commands share besides their flags: `key=value` arguments, and refusals of mistyped ones."""

import argparse
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

from rlrun.errors import Refusal, suggest

# The short keys of `rlrun eval` and `rlrun play`, and the config keys that they set.
EVAL_KEYS = {"episodes": "eval.episodes", "greedy": "eval.greedy", "max_steps": "eval.max_steps"}


@dataclass
class Arguments:
    """A command's arguments by kind: plain words, the values of its own keys, flags, and config overrides."""

    positional: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)
    overrides: list[str] = field(default_factory=list)

    @classmethod
    def from_words(cls, words: Iterable[str], keys: Collection[str] = (), *, overrides: bool = False) -> Self:
        """Sort words by kind. A pair whose key is not among `keys` is a config override if allowed, else refused."""
        arguments = cls()
        for word in words:
            key, equals, value = word.partition("=")
            if not equals or ("/" in key and not key.startswith("hydra/")):  # A folder's name may hold an equals sign.
                arguments.positional.append(word)
            elif key in keys:
                arguments.values[key] = value
            elif overrides:
                arguments.overrides.append(word)
            else:
                raise Refusal(f"Unknown key {key}. {suggest(key, keys) if keys else 'This command takes none.'}")
        return arguments

    def only(self, what: str, usage: str) -> str:
        """The one positional argument that the command takes. Any other number of them is refused."""
        if len(self.positional) != 1:
            found = ", ".join(self.positional) or "none"
            raise Refusal(f"Expected one {what}, found {found}. Usage: {usage}")
        return self.positional[0]

    def override(self, key: str) -> str | None:
        """The value that the overrides give this key, as typed."""
        return dict(text.partition("=")[::2] for text in self.overrides).get(key)


class FlagParser(argparse.ArgumentParser):
    """An argparse parser that raises a `Refusal` for a mistake, where argparse would print its usage and exit."""

    def __init__(self, **options: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}. See --help.")


def eval_overrides(values: Mapping[str, str], config_keys: Mapping[str, str] = EVAL_KEYS) -> list[str]:
    """The config overrides that the short keys of `rlrun eval` or `rlrun play` stand for."""
    if values.get("episodes") == "0":
        raise Refusal("episodes=0 must be at least 1.")
    return [f"{config_keys[key]}={value}" for key, value in values.items()]


def refuse_unknown_flags(words: Iterable[str], known: Collection[str]) -> None:
    """Refuse a flag among the words that were left over after parsing, and suggest the nearest known one."""
    for word in words:
        if word.startswith("-"):
            raise Refusal(f"Unknown flag {word}. {suggest(word, [*known, '--help'])}")


def parse_arguments(
    args: list[str], keys: Collection[str] = (), flags: Collection[str] = (), *, overrides: bool = False
) -> Arguments:
    """`Arguments.from_words` for a list that may also hold `flags`. It is kept for code written for version 0.1."""
    words = [arg for arg in args if arg not in flags]
    refuse_unknown_flags(words, flags)
    return replace(Arguments.from_words(words, keys, overrides=overrides), flags=set(args) & set(flags))
