"""rlrun: a config-driven runner for deep reinforcement learning."""

import sys
from importlib import import_module
from typing import Any

from rlrun.aliasing import AliasFinder

sys.meta_path.insert(0, AliasFinder())

# Imported on first use, so that `rlrun --help` and env workers wait for neither torch nor Hydra.
_HOMES = {
    "train": "rlrun.api",
    "resume": "rlrun.api",
    "load": "rlrun.api",
    "Refusal": "rlrun.errors",
    "RunFailure": "rlrun.errors",
    # What code of your own builds on.
    "Callback": "rlrun.training.callbacks",
    "Torso": "rlrun.interfaces",
    "Policy": "rlrun.interfaces",
    "Algorithm": "rlrun.algorithms.base",
    "PPO": "rlrun.algorithms.ppo",
    "Actor": "rlrun.models.actor_critic",
    "ModelSettings": "rlrun.settings.model",
    "AlgorithmSettings": "rlrun.settings.algorithm",
    "Supports": "rlrun.settings.algorithm",
    "PPOSettings": "rlrun.settings.on_policy",
    "Entry": "rlrun.config.registry",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
