"""The global random generators of Python, NumPy and torch. rlrun has its own, but users' code may use these."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from rlrun.interfaces import State


def seed_global_rng(seed: int) -> None:
    """Seed the global generators of Python, NumPy and torch."""
    random.seed(seed)
    np.random.seed(seed if seed < 2**32 else divmod(seed, 2**32))  # It takes words of 32 bits.
    torch.manual_seed(seed)


def global_rng_state() -> State:
    """The state of the global generators, in a form that a checkpoint can hold."""
    version, words, spare_normal = random.getstate()
    return {
        "python": [version, np.array(words), spare_normal],
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
    }


def set_global_rng_state(state: State) -> None:
    """Restore the global generators from what `global_rng_state` returned."""
    version, words, spare_normal = state["python"]
    random.setstate((version, tuple(words.tolist()), spare_normal))
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if torch.cuda.is_initialized():
        torch.cuda.set_rng_state_all(state["cuda"][: torch.cuda.device_count()])


@contextmanager
def preserved_global_rng(seed: int) -> Iterator[None]:
    """Seed the global generators within a block, and restore their state after it."""
    state = global_rng_state()
    seed_global_rng(seed)
    try:
        yield
    finally:
        set_global_rng_state(state)
