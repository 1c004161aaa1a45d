"""Where rlrun's messages go: to the user, and into the run's log."""

import ctypes
import functools
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

_FORMAT = logging.Formatter("%(asctime)s %(levelname)s %(message)s")


class _Console(logging.Handler):
    """Looks the streams up at each message, so that it prints above a progress bar that has replaced them."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(logging.WARNING if quiet else logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A closed pipe must not end a run.
            print(record.getMessage(), file=sys.stderr if record.levelno >= logging.WARNING else sys.stdout, flush=True)


class RunLog(logging.Handler):
    """The handler that writes run.log. It buffers until the run has a folder, so a refused run leaves nothing."""

    def __init__(self) -> None:
        super().__init__(logging.DEBUG)
        self._file: Path | None = None
        self._pending: list[str] = []

    def write_to(self, file: Path) -> None:
        """Append the buffered messages to `file`, and all later ones as they come."""
        if file.is_symlink():  # A stranger's folder must not choose where text is written.
            file.unlink()
        self._file = file
        self.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self._pending.append(_FORMAT.format(record) + "\n")
        self.flush()

    def flush(self) -> None:
        if self._file is not None and self._pending:
            with suppress(OSError), self._file.open("a", encoding="utf-8", errors="replace") as file:
                file.writelines(self._pending)
                self._pending.clear()


@functools.cache
def warn_once(message: str) -> None:
    """Log a warning, unless this process has already logged the same text."""
    logging.getLogger(__name__).warning("%s", message)


@contextmanager
def messages(quiet: bool = False) -> Iterator[RunLog]:
    """Show rlrun's messages, or only its warnings if `quiet`. Debug messages go to the run's log alone."""
    logger, run_log = logging.getLogger("rlrun"), RunLog()
    before = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [_Console(quiet), run_log], False
    logger.setLevel(logging.DEBUG)
    try:
        yield run_log
    finally:
        logger.handlers, level, logger.propagate = before
        logger.setLevel(level)


@contextmanager
def muted() -> Iterator[None]:
    """Drop rlrun's messages within the block, which does what another does aloud."""
    logger = logging.getLogger("rlrun")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
        warn_once.cache_clear()


def is_quiet() -> bool:
    """Whether `messages` has been asked to show only warnings."""
    handlers = logging.getLogger("rlrun").handlers
    return any(isinstance(handler, _Console) and handler.level > logging.INFO for handler in handlers)


@contextmanager
def stdout_kept_clear() -> Iterator[None]:
    """Send to standard error whatever an env prints, from Python, from C or from a worker process."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(real, 1)
        os.close(real)
