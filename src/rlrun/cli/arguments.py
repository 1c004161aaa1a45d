"""The arguments of a subcommand: words, key=value pairs and flags, in any order."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NoReturn

from rlrun.errors import Refusal, suggest


@dataclass
class Arguments:
    positional: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)
    overrides: list[str] = field(default_factory=list)

    def only(self, what: str, usage: str) -> str:
        """The one word that the command takes."""
        if len(self.positional) != 1:
            found = ", ".join(self.positional) or "none"
            raise Refusal(f"Expected one {what}, found {found}. Usage: {usage}")
        return self.positional[0]

    def override(self, key: str) -> str | None:
        """The value that the overrides give this key, as typed."""
        return dict(text.partition("=")[::2] for text in self.overrides).get(key)


def parse_arguments(
    args: list[str], keys: Collection[str] = (), flags: Collection[str] = (), *, overrides: bool = False
) -> Arguments:
    """Sort `args`. Pairs whose key is not among `keys` are config overrides if allowed, else refused."""
    parsed = Arguments()
    for arg in args:
        key, equals, value = arg.partition("=")
        if arg.startswith("-"):
            if arg not in flags:
                raise Refusal(f"Unknown flag {arg}. {suggest(arg, [*flags, '--help'])}")
            parsed.flags.add(arg)
        elif not equals or ("/" in key and not key.startswith("hydra/")):  # A folder's name may hold an equals sign.
            parsed.positional.append(arg)
        elif key in keys:
            parsed.values[key] = value
        elif overrides:
            parsed.overrides.append(arg)
        else:
            raise Refusal(f"Unknown key {key}. {suggest(key, keys) if keys else 'This command takes none.'}")
    return parsed


class FlagParser(argparse.ArgumentParser):
    """For flags that take a value. A mistake is a refusal like any other."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}. See --help.")
