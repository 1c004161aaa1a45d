"""The envs that a run trains on."""

from rlrun.envs import make_envs
from rlrun.envs.base import Envs
from rlrun.settings.run import RunSettings


def open_training_envs(settings: RunSettings, threads: int) -> Envs:
    return make_envs(settings.env, threads=threads)
