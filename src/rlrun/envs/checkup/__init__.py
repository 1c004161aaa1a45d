"""What `rlrun check` finds out about an env before anything trains on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pkgutil import resolve_name

import gymnasium as gym

from rlrun.envs import make_env
from rlrun.envs.backends import backend_for
from rlrun.envs.base import Envs
from rlrun.envs.building import close_quietly
from rlrun.envs.checkup.advice import advice
from rlrun.envs.checkup.gymnasium_checker import checker_complaints
from rlrun.envs.checkup.random_play import Budget, RandomPlay, RandomPlayer
from rlrun.envs.checkup.repeatability import resume_fault, seeding_fault
from rlrun.errors import RunFailure
from rlrun.settings.env import EnvSettings

__all__ = ["Budget", "Checkup", "check_up"]


@dataclass
class Checkup:
    """The findings of `rlrun check`."""

    play: RandomPlay
    faults: list[str] = field(default_factory=list)  # what would make a run fail
    warnings: list[str] = field(default_factory=list)
    seeding_works: bool | None = None  # None if a fault kept it from being tried
    resume_is_exact: bool | None = None


def check_up(settings: EnvSettings, envs: Envs, seed: int, budget: Budget) -> Checkup:
    """Run a random policy, Gymnasium's checker and the seeding tests. Of `envs`, only specs and limit are read."""
    with _one_env(settings) as env:
        play = RandomPlayer(env, envs.observation_spec, envs.action_spec, seed).play(budget)
    checkup = Checkup(play, [play.fault] if play.fault else [], advice(play, settings, envs))
    with _one_env(settings) as env:
        checkup.warnings += checker_complaints(env, envs.observation_spec)
    if checkup.faults:
        return checkup
    try:
        unseeded, inexact = seeding_fault(settings, seed, play.speed), resume_fault(settings, seed, play.speed)
    except RunFailure as failure:
        checkup.faults.append(str(failure))
        return checkup
    checkup.seeding_works, checkup.resume_is_exact = unseeded is None, inexact is None
    checkup.warnings += filter(None, [unseeded, inexact])
    return checkup


@contextmanager
def _one_env(settings: EnvSettings) -> Iterator[gym.Env]:
    maker = backend_for(settings).make_for_check
    env = resolve_name(maker)(settings) if maker else make_env(settings)
    try:
        yield env
    finally:
        close_quietly(env, "The env")
