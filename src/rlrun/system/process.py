"""Settings of the whole process that a run depends on."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def limit_spinning() -> None:
    """Make PyTorch's idle threads sleep soon, leaving the cores to the emulator. Call it before torch is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")


def keep_freed_memory() -> None:
    """Stop glibc handing each freed activation back to the kernel, only to fault its pages in again next update."""
    with suppress(OSError, AttributeError, TypeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 64 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


@contextmanager
def torch_settings(threads: int, device: str) -> Iterator[None]:
    """Use this many PyTorch threads inside the block. Off the CPU, also make cuDNN deterministic from now on."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    if device != "cpu":
        torch.backends.cudnn.deterministic = True
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def caught_signals(first: Callable[[], None], second: Callable[[], None]) -> Iterator[list[int]]:
    """Call `first` on SIGINT, SIGTERM or SIGHUP. On a second Ctrl-C, call `second` and exit at once.

    Yields a list that collects the numbers of the signals caught.
    """
    caught: list[int] = []

    def handle(number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGINT and signal.SIGINT in caught:
            second()
            os._exit(128 + number)
        caught.append(number)
        first()

    on_main_thread = threading.current_thread() is threading.main_thread()
    hangup = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else (signal.SIGHUP,)  # `nohup` ignores it.
    numbers = (signal.SIGINT, signal.SIGTERM, *hangup) if on_main_thread else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
