"""Envs of several agents, stepped one after another in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import gymnasium as gym
import numpy as np

from rlrun.envs.base import Envs, NotRestorable, Step
from rlrun.envs.building import close_quietly, read_spaces
from rlrun.envs.checks import check_started, decode_actions
from rlrun.envs.first_steps import FirstSteps
from rlrun.envs.history import saved_envs
from rlrun.envs.random_streams import OwnRandomStreams
from rlrun.envs.teams.in_turn import AgentsInTurn
from rlrun.envs.teams.making import make_team
from rlrun.envs.teams.runner import TeamRunner
from rlrun.envs.teams.team import Team
from rlrun.errors import FAULTS, Refusal, RunFailure, explain
from rlrun.settings.teams import TeamSettings
from rlrun.spaces import Misfit, Observation
from rlrun.spaces.observations import GlobalState


class LocalTeams(Envs):
    """The copies numbered `indices`: a whole batch, or one worker's share. Agent `a` of copy `i` has row i A + a.

    `reset` takes each copy's seed from its first row, and an `Episode` has that row as its index.
    """

    def __init__(
        self, settings: TeamSettings, indices: range, *, restorable: bool, watched: bool, in_worker: bool = False
    ) -> None:
        self._indices, self._label, self._started = indices, settings.label, False
        self._envs: list[gym.Env] = []
        try:
            # Envs for evaluation are all built alike, so that a score does not depend on their number.
            self._envs.extend(make_team(settings, index=index if restorable else 0) for index in indices)
            self._read_spaces(settings, with_state=restorable and settings.with_state)
        except BaseException:
            self.close()
            raise
        self._own_streams = cast(list[OwnRandomStreams], list(self._envs))
        if restorable and not in_worker:
            for own in self._own_streams:
                own.drop_unused_streams_soon()
        self._view = AgentsInTurn(self._envs[0])
        self._watch = FirstSteps(self._view, settings, self, stock=False) if watched and indices[0] == 0 else None

        size = self.observation_spec.team_size
        self.num_envs = len(indices) * size
        self.attendance = [] if restorable else None
        obs, reward = self.observation_spec.zeros(self.num_envs), np.zeros(self.num_envs, np.float32)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        self._step = step = Step(obs, reward, terminated, truncated, {}, [])
        self._runners: list[tuple[TeamRunner, slice]] = []
        for slot, (index, env) in enumerate(zip(indices, self._envs, strict=True)):
            rows = slice(slot * size, (slot + 1) * size)
            own_obs = {key: entry[rows] for key, entry in obs.items()}
            own_step = Step(own_obs, reward[rows], terminated[rows], truncated[rows], step.final_obs, step.episodes)
            specs = self.observation_spec, self.action_spec
            self._runners.append((TeamRunner(env, index, settings, specs, own_step, restorable=restorable), rows))

    def _read_spaces(self, settings: TeamSettings, *, with_state: bool) -> None:
        team = cast(Team, self._envs[0].unwrapped)
        self.time_limit = team.time_limit
        own, self.action_spec = read_spaces(team, settings)
        state = self._global_state(team, settings) if with_state else None
        self.observation_spec = own.of_team(list(map(str, team.numbers)), state)

    def _global_state(self, team: Team, settings: TeamSettings) -> GlobalState:
        with self._failing_in("reset", self._indices[0]):
            self._envs[0].reset(seed=0)
        try:
            space = team.state_space()
        except Refusal:
            raise
        except FAULTS as error:
            raise Refusal(f"{settings.named_by} failed to give its state(): {explain(error)}") from error
        return "joined" if space is None else space

    def reset(self, seeds: dict[int, int]) -> Observation:
        for runner, _ in self._runners:
            if (seed := seeds.get(runner.index * self.observation_spec.team_size)) is not None:
                with self._failing_in("reset", runner.index):
                    runner.reset(int(seed))
        self._started = True
        return self._step.obs

    def step(self, action: np.ndarray) -> Step:
        check_started(self._started)
        action, step = np.asarray(action, self.action_spec.dtype), self._step
        decoded = self._decoded(action)
        if self.attendance is not None:
            self.attendance.append(np.concatenate([runner.present for runner, _ in self._runners]))
        step.final_obs.clear()
        step.episodes.clear()
        for runner, rows in self._runners:
            with self._failing_in("step", runner.index):
                runner.step(action[rows], decoded[rows])
        if self._watch and self._watch.is_watching:
            self._watch.watch(self._view.last_step(), is_step=True)
        return step._replace(final_obs=dict(sorted(step.final_obs.items())), episodes=list(step.episodes))

    def _decoded(self, action: np.ndarray) -> Any:
        decoded = decode_actions(action.copy(), self.action_spec, len(action))  # An env may change what it is given.
        return self.action_spec.rows(decoded)

    @contextmanager
    def _failing_in(self, call: str, index: int) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            cause = f"{error}." if isinstance(error, Misfit) else explain(error, always_trace=True)
            raise RunFailure(f"env={self._label}: env {index} failed in {call}: {cause}") from error

    def state_dict(self) -> dict[str, Any]:
        envs = [runner.state_dict() for runner, _ in self._runners]
        for histories, own in zip(envs, self._own_streams, strict=True):
            if own.kept is not None:
                histories[0]["random_streams"] = sorted(own.kept)
        return {"envs": envs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._watch = None  # The run has had its first steps.
        envs = saved_envs(state, len(self._runners))
        for (runner, _), own, saved in zip(self._runners, self._own_streams, envs, strict=True):
            if "random_streams" in saved[0]:
                own.keep_only(saved[0]["random_streams"])
            try:
                runner.load_state_dict(saved, self._decoded)
            except NotRestorable:
                raise
            except FAULTS as error:
                raise NotRestorable(f"env {runner.index} failed during its replay: {explain(error)}") from error
        self._started = True

    def close(self) -> None:
        if watch := getattr(self, "_watch", None):
            self._envs[0], self._watch = watch, None  # Closing it gives the warnings of a run that was short.
        while self._envs:
            close_quietly(self._envs.pop(), f"Env {self._indices[len(self._envs)]}")
