"""Batches of envs. Gymnasium and ALE are imported only when one is made, so that config checks stay quick."""

from typing import TYPE_CHECKING

from rlrun.settings.env import AtariSettings, EnvSettings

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
    """A batch of envs. `threads` is for Atari. If `watched`, they warn of what looks wrong in their first steps.

    Without `training`: raw rewards, nothing kept for a restore, and no ending at a lost life unless `keep_life_loss`.
    """
    num_envs = num_envs or settings.num_envs
    if not training:
        life_loss = settings.life_loss and keep_life_loss
        settings = settings.model_copy(update={"life_loss": life_loss, "clip_reward": False})
        limits = {"one": 1, "one_per_process": max(settings.workers, 1)}
        num_envs = min(num_envs, limits.get(settings.copies, num_envs))
    if isinstance(settings, AtariSettings):
        from rlrun.envs.atari import AtariEnvs

        return AtariEnvs(settings, num_envs, threads, restorable=training)

    from rlrun.envs.lookup import find_spec

    if settings.workers:
        from rlrun.envs.workers import WorkerEnvs

        return WorkerEnvs(find_spec(settings.id), settings, num_envs, restorable=training, watched=watched)

    from rlrun.envs.local import LocalEnvs

    return LocalEnvs(find_spec(settings.id), settings, range(num_envs), restorable=training, watched=watched)


def make_env(settings: EnvSettings, render_mode: str | None = None) -> "gym.Env":
    """One env with its kwargs, time limit and wrappers. Its observations, actions and rewards are raw."""
    if isinstance(settings, AtariSettings):
        from rlrun.envs.atari_single import make_single_atari

        return make_single_atari(settings, render_mode)

    from rlrun.envs.building import build_env
    from rlrun.envs.lookup import find_spec

    return build_env(find_spec(settings.id), settings, render_mode)
