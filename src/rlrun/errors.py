"""The two expected kinds of error, and helpers that word their messages."""

import difflib
import signal
import sys
import traceback
from collections.abc import Iterable
from types import FrameType, TracebackType

# What a user's code can end with. A `SystemExit` would otherwise end rlrun, with a status that says all went well.
FAULTS = (Exception, SystemExit)

# Frames of these packages lead from rlrun to the user's code.
_LIBRARY_PACKAGES = {"rlrun", "gymnasium", "numpy", *sys.stdlib_module_names}


class Refusal(ValueError):
    """Input that rlrun cannot use. The message names the key, the value and the remedy. The command exits with 2."""


class RunFailure(RuntimeError):
    """A run that cannot go on, for a cause that the message explains in full. The command exits with 1."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid word nearest to a misspelt one, or all of them when none is near."""
    # A section that all share, such as `algo.`, would make every option look near.
    section = word[: word.rfind(".") + 1]
    by_lower_case = {option.removeprefix(section).lower(): option for option in sorted(valid)}
    if nearest := difflib.get_close_matches(word.removeprefix(section).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def how_it_died(status: int) -> str:
    """The end of a sentence about a process that ended early: "was killed by...". A negative status is a signal."""
    if status >= 0:
        return f"exited with status {status} before its work was done"
    hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


def explain(error: BaseException, *, always_trace: bool = False) -> str:
    """Describe an error from the user's code: its cause, then the traceback from the user's first frame on.

    If no frame is the user's, the traceback is left out unless `always_trace`. A `SystemExit` from one of rlrun's own
    signal handlers, which only interrupted the user's code, is raised again instead.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SystemExit) and frames and _package(frames[-1]) == "rlrun":
        raise error
    cause = _cause(error, frames)
    if (own := _from_first_own_frame(error.__traceback__)) is None:
        # Gymnasium raises a constructor's `TypeError` anew.
        if (earlier := error.__context__) and _from_first_own_frame(earlier.__traceback__):
            return explain(earlier)
        if not (always_trace or isinstance(error, SyntaxError)):
            return cause
    trace = own or (error.__traceback__ if always_trace else None)
    return f"{cause}\n{''.join(traceback.format_exception(type(error), error, trace)).rstrip()}"


def _cause(error: BaseException, frames: list[FrameType]) -> str:
    if not isinstance(error, SystemExit):
        last_lines = [frame.line for frame in traceback.extract_tb(error.__traceback__, limit=-1)]
        return f"{type(error).__name__.lstrip('_')}: {str(error) or next(iter(last_lines), '')}"
    cause = f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    if any(_package(frame) == "argparse" for frame in frames):
        return (
            f"{cause} as it parsed sys.argv, which holds rlrun's arguments and not its own. "
            "Parse them under `if __name__ == '__main__':`, and take settings as keyword arguments."
        )
    return f"{cause}."


def _from_first_own_frame(trace: TracebackType | None) -> TracebackType | None:
    while trace is not None and _package(trace.tb_frame) in _LIBRARY_PACKAGES:
        trace = trace.tb_next
    return trace


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
