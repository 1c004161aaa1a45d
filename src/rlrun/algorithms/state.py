"""Saving and restoring an algorithm's attributes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.errors import Refusal
from rlrun.interfaces import Stateful

# Lists the keys that have come or gone since the constructor ran, so that they are not taken for a change of code.
CHANGED_KEYS = "_changed_keys"

# Holds the optimizer's state for the networks that train by being attributes, if there are any.
EXTRA_NETWORKS = "_extra_networks"

_SAVED = (np.random.Generator, np.generic, np.ndarray, int, float, Tensor, Stateful)


def is_saved(part: object) -> bool:
    """Whether checkpoints save an attribute with this value."""
    return isinstance(part, _SAVED)


def state_of(part: Any) -> Any:
    """Return an attribute's value in the form that a checkpoint holds."""
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    if isinstance(part, np.generic | np.ndarray):
        return np.asarray(part)  # Even a scalar, which so keeps its type.
    return part.state_dict() if isinstance(part, Stateful) else part


def restored(part: object, saved: Any, device: torch.device) -> object:
    """Return an attribute's value after loading. It is `part`, filled in place, if possible: compiled steps hold it."""
    if saved is None:
        return None
    if isinstance(part, np.random.Generator):
        part.bit_generator.state = saved
    elif isinstance(part, Stateful):
        part.load_state_dict(saved)
    elif isinstance(part, Tensor) and isinstance(saved, Tensor) and part.shape == saved.shape:
        part.detach().copy_(saved)
    elif isinstance(part, nn.Parameter):
        raise ValueError(f"its shape is {tuple(part.shape)}, and the saved one {tuple(np.shape(saved))}")
    elif isinstance(saved, np.ndarray):
        return saved[()]
    else:
        return saved.to(device) if isinstance(saved, Tensor) else saved
    return part


def mismatch(algorithm: object, problem: str) -> Refusal:
    """Return the refusal of a checkpoint that does not fit the algorithm."""
    return Refusal(
        f"The checkpoint does not fit {type(algorithm).__name__}: {problem}.\n"
        "If its code has changed, restore the version in the run's artifacts, or start a new run with init_from=RUN. "
        'A renamed attribute keeps its state with checkpoint_keys = {"new_name": "old_name"} in the class.'
    )


def describe_keys(missing: set[str], unknown: set[str]) -> str:
    """Say which keys a checkpoint lacks, and which it has too many."""
    problems = {"it lacks {}": missing, "it holds {}, which the algorithm does not have": unknown}
    return ", and ".join(words.format(", ".join(sorted(keys))) for words, keys in problems.items() if keys)
