"""The `rlrun` command.

`parser.py` declares the commands and their flags. Each command is a module whose docstring is its `--help`, and whose
`run` does the work.
"""

import atexit
import os
import select
import signal
import sys
from contextlib import suppress
from types import FrameType

from rlrun.cli.parser import COMMANDS, run_command, split_command
from rlrun.errors import Refusal, RunFailure, explain
from rlrun.system.garbage import skip_teardown
from rlrun.system.platforms import require_supported_system

__all__ = ["COMMANDS", "main"]


def main(argv: list[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit status. Expected errors get no traceback."""
    args = sys.argv[1:] if argv is None else argv
    signal.signal(signal.SIGTERM, _exit_cleanly)
    if argv is None:  # The process is the command's own.
        atexit.register(skip_teardown)
    try:
        require_supported_system()
    except Refusal as refusal:  # The clean-up below would fail there too.
        print(f"rlrun: {refusal}", file=sys.stderr)
        return 2
    try:
        return run_command(*split_command(args or ["--help"]))
    except BrokenPipeError:
        if not _has_lost_reader():  # It was another pipe.
            raise
        return 128 + signal.SIGPIPE
    except Refusal as refusal:
        print(f"rlrun: {refusal}", file=sys.stderr)
        return 2
    except RunFailure as failure:
        print(f"rlrun: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except SystemExit as ending:  # `explain` raises rlrun's own exit again.
        print(f"rlrun: your code ended the command: {explain(ending)}", file=sys.stderr)
        return 1
    finally:
        with suppress(OSError, AttributeError):  # Python reports a full disk itself. The stream may be None.
            sys.stdout.flush()
        if _has_lost_reader():  # Python would complain, as it exits, of the text that is left.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _has_lost_reader() -> bool:
    """Whether standard output is a pipe that nobody reads any more, as after `| head`."""
    poller = select.poll()
    poller.register(1, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))


def _exit_cleanly(number: int, _frame: FrameType | None) -> None:
    """Python's default for SIGTERM skips `finally` blocks, which would leave processes behind."""
    raise SystemExit(128 + number)
