"""rlrun: a config-driven runner for deep reinforcement learning."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `rlrun --help` and env workers wait for neither torch nor Hydra.
_HOMES = {
    "train": "rlrun.api",
    "resume": "rlrun.api",
    "load": "rlrun.api",
    "Callback": "rlrun.training.callbacks",
    "Refusal": "rlrun.errors",
    "RunFailure": "rlrun.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
