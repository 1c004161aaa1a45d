"""The two ways a command ends badly without it being a bug, and words for saying why."""

import difflib
import signal
from collections.abc import Iterable


class Refusal(ValueError):
    """The input cannot be used. The message names the key, the value and the way out. Exit status 2."""


class RunFailure(RuntimeError):
    """A run cannot go on, for a cause that the message explains in full. Exit status 1."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid word nearest to a misspelt one, or all of them when none is near."""
    # A section that all share, such as `algo.`, would make every option look near.
    section = word[: word.rfind(".") + 1]
    by_lower_case = {option.removeprefix(section).lower(): option for option in sorted(valid)}
    if nearest := difflib.get_close_matches(word.removeprefix(section).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def how_it_died(status: int) -> str:
    """Of a process that ended before its work did. A negative status is a signal."""
    if status >= 0:
        return f"exited with status {status} before its work was done"
    hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"
