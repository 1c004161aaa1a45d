"""The `vector` and `envpool` backends, which step a Gymnasium `VectorEnv`."""

from functools import partial

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.base import Envs
from rlrun.envs.building import build_env
from rlrun.envs.local import LocalEnvs
from rlrun.envs.vector.batch import VectorEnvs
from rlrun.envs.vector.single import make_batch_of_one
from rlrun.settings.env import EnvSettings


def make_batch(settings: EnvSettings, num_envs: int, *, threads: int, restorable: bool, watched: bool) -> Envs:
    """For training, one vector env. For evaluation, a batch of one: no larger one can seed each episode by itself."""
    if restorable:
        return VectorEnvs(settings, num_envs, threads, watched=watched)
    return LocalEnvs(*_as_ordinary_env(settings), range(1), restorable=False)


def make_single(settings: EnvSettings, render_mode: str | None = None) -> gym.Env:
    """A vector env with `num_envs=1`, as an ordinary env."""
    return build_env(*_as_ordinary_env(settings), render_mode)


def _as_ordinary_env(settings: EnvSettings) -> tuple[EnvSpec, EnvSettings]:
    """The batch of one as a target. It applies the kwargs, the wrappers and the time limit itself."""
    applied: dict[str, object] = {"kwargs": {}, "wrappers": [], "max_episode_steps": None, "pixels": False}
    ordinary = settings.model_copy(update=applied | {"target": settings.label, "backend": "gymnasium"})
    return EnvSpec("Target", entry_point=partial(make_batch_of_one, settings)), ordinary
