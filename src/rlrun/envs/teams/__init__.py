"""The `pettingzoo` backend: envs of several agents, each of which takes a row of the batch."""

import gymnasium as gym

from rlrun.envs.base import Envs
from rlrun.envs.teams.batch import LocalTeams
from rlrun.envs.teams.in_turn import AgentsInTurn
from rlrun.envs.teams.making import make_team
from rlrun.envs.teams.workers import WorkerTeams
from rlrun.settings.teams import TeamSettings


def make_batch(settings: TeamSettings, num_envs: int, *, threads: int, restorable: bool, watched: bool) -> Envs:
    """`num_envs` copies of the env, in this process or in `env.workers` others."""
    if settings.workers:
        return WorkerTeams(settings, num_envs, restorable=restorable, watched=watched)
    return LocalTeams(settings, range(num_envs), restorable=restorable, watched=watched)


def make_single(settings: TeamSettings, render_mode: str | None = None) -> gym.Env:
    """One copy, whose observations and actions are dicts by agent."""
    return make_team(settings, render_mode)


def make_for_check(settings: TeamSettings) -> gym.Env:
    """One copy as an env of one agent, which is what `rlrun check` can look over."""
    return AgentsInTurn(make_team(settings))
