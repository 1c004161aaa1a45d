"""Keeps Python's garbage collector off PyTorch's modules, which hold no garbage and take a second to go through."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_torch() -> Iterator[None]:
    """Collect no garbage inside a block that imports PyTorch for the first time."""
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # Together they move all to the oldest generation, which is seldom searched.
        gc.enable()


def skip_teardown() -> None:
    """At exit, leave the objects that are still alive to the system, instead of taking them apart one by one.

    Not with a user's code, whose objects may hold files that are written only as they are destroyed.
    """
    if "torch" in sys.modules:
        from rlrun.system.own_code import has_loaded_own_code

        if not has_loaded_own_code():
            gc.collect()
            gc.freeze()


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """No finaliser runs by chance within the block."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
