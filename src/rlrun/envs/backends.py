"""The table of backends. A backend is a way to step a batch of envs.

To add one, write a module with a subclass of `Envs` and a `make_batch` function, and give it an entry here.
Functions are named, not imported, so that a run imports only the backend that it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass

from rlrun.settings.env import AtariSettings, EnvSettings
from rlrun.settings.teams import TeamSettings


@dataclass(frozen=True)
class Backend:
    """Which envs a backend steps, and the `module:function` paths of what makes them."""

    serves: Callable[[EnvSettings], bool]
    make_batch: str  # (settings, num_envs, *, threads, restorable, watched) -> Envs
    make_single: str = "rlrun.envs.building:make_single"  # (settings, render_mode) -> gymnasium.Env
    needs_trial: bool = True  # whether `rlrun.envs.trial` steps copies of the Gymnasium env before a run
    make_for_check: str | None = None  # (settings) -> gymnasium.Env of one agent, if `make_single` gives no such


def _is_for(name: str) -> Callable[[EnvSettings], bool]:
    """The test of a value of `env.backend`."""

    def serves(settings: EnvSettings) -> bool:
        from rlrun.envs.kinds import backend_name

        return backend_name(settings) == name

    return serves


# The first entry that serves the settings is chosen, so a new one goes above the last two.
BACKENDS = {
    "none": Backend(
        lambda settings: settings.is_absent, "rlrun.envs.absent:refuse", "rlrun.envs.absent:refuse", needs_trial=False
    ),
    "atari": Backend(
        lambda settings: isinstance(settings, AtariSettings),
        "rlrun.envs.atari:make_batch",
        "rlrun.envs.atari_single:make_single_atari",
        needs_trial=False,
    ),
    "pettingzoo": Backend(
        lambda settings: isinstance(settings, TeamSettings),
        "rlrun.envs.teams:make_batch",
        "rlrun.envs.teams:make_single",
        needs_trial=False,
        make_for_check="rlrun.envs.teams:make_for_check",
    ),
    "vector": Backend(
        _is_for("vector"), "rlrun.envs.vector:make_batch", "rlrun.envs.vector:make_single", needs_trial=False
    ),
    "tensor": Backend(
        _is_for("tensor"),
        "rlrun.tensor_envs.backend:make_batch",
        "rlrun.tensor_envs.backend:make_single",
        needs_trial=False,
    ),
    "envpool": Backend(
        _is_for("envpool"), "rlrun.envs.vector:make_batch", "rlrun.envs.vector:make_single", needs_trial=False
    ),
    "workers": Backend(lambda settings: settings.workers > 0, "rlrun.envs.workers:make_batch"),
    "local": Backend(lambda settings: True, "rlrun.envs.local:make_batch"),
}


def backend_for(settings: EnvSettings) -> Backend:
    """The first entry of `BACKENDS` that serves these settings."""
    return next(backend for backend in BACKENDS.values() if backend.serves(settings))
