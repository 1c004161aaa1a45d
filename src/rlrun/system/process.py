"""Settings of the whole process that a run depends on."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
SPIN_COUNT_VARIABLE = "GOMP_SPINCOUNT"

_is_guest = ContextVar("is_guest", default=False)


@contextmanager
def as_guest() -> Iterator[None]:
    """Inside the block the process is a caller's, such as a notebook's kernel, and a second Ctrl-C does not end it."""
    token = _is_guest.set(True)
    try:
        yield
    finally:
        _is_guest.reset(token)


def limit_spinning() -> None:
    """Make PyTorch's idle threads sleep soon, leaving the cores to the emulator. Call it before torch is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault(SPIN_COUNT_VARIABLE, "5000")


def keep_freed_memory() -> None:
    """Stop glibc handing each freed activation back to the kernel, only to fault its pages in again next update."""
    with suppress(OSError, AttributeError, TypeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 64 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


@contextmanager
def torch_settings(threads: int, device: str) -> Iterator[None]:
    """Use this many PyTorch threads inside the block, and PyTorch's defaults, whatever a caller has set.

    Off the CPU, cuDNN is also deterministic.
    """
    import torch

    cudnn = torch.backends.cudnn
    before = torch.get_num_threads(), torch.get_default_dtype(), cudnn.deterministic
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    cudnn.deterministic |= device != "cpu"
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before[0])
        torch.set_default_dtype(before[1])
        cudnn.deterministic = before[2]


@contextmanager
def caught_signals(
    first: Callable[[], None], second: Callable[[], None], leave: Callable[[], None] = lambda: None
) -> Iterator[list[int]]:
    """Call `first` on SIGINT, SIGTERM or SIGHUP. On a second Ctrl-C, call `second` and exit at once.

    A guest does not exit but calls `leave`, which may raise. Yields a list of the numbers of the signals caught.
    """
    caught: list[int] = []

    def handle(number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGINT and signal.SIGINT in caught:
            second()
            return leave() if _is_guest.get() else os._exit(128 + number)
        caught.append(number)
        return first()

    on_main_thread = threading.current_thread() is threading.main_thread()
    hangup = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else (signal.SIGHUP,)  # `nohup` ignores it.
    numbers = (signal.SIGINT, signal.SIGTERM, *hangup) if on_main_thread else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
