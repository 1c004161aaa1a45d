"""A call from Python shares its process with the caller, and leaves that as it found it."""

import os
import shlex
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rlrun import passed
from rlrun.config.trees import Tree
from rlrun.run.passed_objects import accept_changes
from rlrun.system.logs import warn_once
from rlrun.system.process import SPIN_COUNT_VARIABLE, as_guest

# A run seeds the global random generators and takes over the log, so calls from several threads take turns.
_turn = threading.RLock()


def scope_for(saved: Iterable[Tree]) -> passed.Scope:
    """A new scope for a call on these saved configs."""
    return passed.Scope(saved={pair for config in saved for pair in passed.names_in(config).items()})


def how_to_resume(path: Path) -> str:
    """The command that continues a run or a sweep, or the call if it uses objects that only this process has."""
    return f"rlrun.resume({str(path)!r})" if passed.current().checksums else shlex.join(["rlrun", "resume", str(path)])


@contextmanager
def training_call(scope: passed.Scope) -> Iterator[None]:
    """The block is one call that trains, with the objects of `scope`."""
    with _turn, passed.within(scope), as_guest():
        path, had_variable = list(sys.path), SPIN_COUNT_VARIABLE in os.environ
        warn_once.cache_clear()  # Each call gets its warnings, as each command does.
        try:
            yield
        finally:
            accept_changes()
            sys.path[:] = path
            if not had_variable:
                os.environ.pop(SPIN_COUNT_VARIABLE, None)
