"""The `rlrun` command.

`parser.py` declares the commands and their flags. Each command is a module whose docstring is its `--help`, and whose
`run` does the work.
"""

import atexit
import signal
import sys
from types import FrameType

from rlrun.cli.parser import COMMANDS, run_command, split_command
from rlrun.errors import Refusal, RunFailure, explain
from rlrun.system.garbage import skip_teardown

__all__ = ["COMMANDS", "main"]


def main(argv: list[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit status. Expected errors get no traceback."""
    args = sys.argv[1:] if argv is None else argv
    signal.signal(signal.SIGTERM, _exit_cleanly)
    if argv is None:  # The process is the command's own.
        atexit.register(skip_teardown)
    try:
        return run_command(*split_command(args or ["--help"]))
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


def _exit_cleanly(number: int, _frame: FrameType | None) -> None:
    """Python's default for SIGTERM skips `finally` blocks, which would leave processes behind."""
    raise SystemExit(128 + number)
