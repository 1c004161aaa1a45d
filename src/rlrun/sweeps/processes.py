"""Holds signals back while a job's process starts."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def holding_back(signals: Iterable[int]) -> Iterator[None]:
    """Block these signals until the block ends. A process started in it must unblock them itself."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
