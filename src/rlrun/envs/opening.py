"""The envs that a run trains on, and the settings from which all its envs are made."""

from typing import Any

from rlrun.envs import make_envs
from rlrun.envs.base import Envs
from rlrun.settings.run import RunSettings


def prepare_env(settings: RunSettings) -> RunSettings:
    """A new run's settings, ready for making envs."""
    return settings.replacing("env", settings.env.of_run(settings.seed))


def as_trained(settings: RunSettings, saved_spaces: dict[str, Any] | None) -> RunSettings:
    """A saved run's settings, ready for making envs. `saved_spaces` are those of its checkpoint, if it has one."""
    return settings.replacing("env", settings.env.of_run(settings.seed))


def open_training_envs(settings: RunSettings, threads: int) -> Envs:
    return make_envs(settings.env, threads=threads)
