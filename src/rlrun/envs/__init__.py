"""Makes envs from their settings: a batch to train or evaluate in, or a single one to check, watch or record.

Importing this package imports neither Gymnasium nor ALE, so that checking a config stays quick.
"""

from contextlib import suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from rlrun.envs.backends import backend_for
from rlrun.settings.env import EnvSettings

if TYPE_CHECKING:
    import gymnasium as gym

    from rlrun.envs.base import Envs


def make_envs(
    settings: EnvSettings,
    *,
    num_envs: int | None = None,
    threads: int = 1,
    training: bool = True,
    keep_life_loss: bool = False,
    watched: bool = False,
) -> "Envs":
    """Make a batch of envs with the backend that `settings` call for.

    Envs that are not for `training` give unclipped rewards and keep nothing for a checkpoint. Their episodes go on
    after a lost life, unless `keep_life_loss` is set. `watched` envs warn of what looks wrong in their first steps.
    `threads` is for a backend that steps envs on threads of its own, as Atari's does.
    """
    num_envs = num_envs or settings.num_envs
    if not training:
        life_loss = settings.life_loss and keep_life_loss
        settings = settings.model_copy(update={"life_loss": life_loss, "clip_reward": False})
        limits = {"one": 1, "one_per_process": max(settings.workers, 1)}
        num_envs = min(num_envs, limits.get(settings.copies, num_envs))
    return _make("make_batch", settings, num_envs, threads=threads, restorable=training, watched=watched)


def make_env(settings: EnvSettings, render_mode: str | None = None) -> "gym.Env":
    """Make one Gymnasium env with its kwargs, time limit and wrappers. Observations, actions and rewards are raw."""
    return _make("make_single", settings, render_mode)


def _make(maker: str, settings: EnvSettings, *arguments: Any, **keywords: Any) -> Any:
    from rlrun.envs.kinds import OtherBackend

    # What kind of env a function returns shows only when it is called.
    with suppress(OtherBackend):
        return resolve_name(getattr(backend_for(settings), maker))(settings, *arguments, **keywords)
    return resolve_name(getattr(backend_for(settings), maker))(settings, *arguments, **keywords)
