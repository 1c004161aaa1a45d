"""Envs of several agents, shared among worker processes. The results are those of `LocalTeams`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlrun.envs.base import Step
from rlrun.envs.checks import check_started
from rlrun.envs.teams.batch import LocalTeams
from rlrun.envs.workers import WorkerEnvs
from rlrun.settings.teams import TeamSettings
from rlrun.spaces import ActionSpec, Observation, ObservationSpec


class _Share(LocalTeams):
    """One worker's copies."""

    def describe(self) -> tuple[dict[str, Any], dict[str, Any], int | None]:
        return self.observation_spec.to_json(), self.action_spec.to_json(), self.time_limit

    def step_and_count(self, action: np.ndarray) -> tuple[Step, np.ndarray | None]:
        return self.step(action), self.attendance.pop() if self.attendance else None


class WorkerTeams(WorkerEnvs):
    """Splits the copies evenly over `env.workers` processes, which send their arrays back at each step."""

    def __init__(self, settings: TeamSettings, num_envs: int, *, restorable: bool, watched: bool) -> None:
        self.attendance = [] if restorable else None
        builder: Callable[[range], Any] = partial(
            _Share, settings, restorable=restorable, watched=watched, in_worker=True
        )
        self._start(builder, settings, num_envs)

    def _connect(self, descriptor: int) -> None:
        observations, actions, self.time_limit = self._call("describe", None, self._timeout)[0]
        self.observation_spec, self.action_spec = ObservationSpec.from_json(observations), ActionSpec.from_json(actions)
        size = self.observation_spec.team_size
        self.num_envs *= size
        self._rows = [slice(copies.start * size, copies.stop * size) for copies in self._slices]

    def reset(self, seeds: dict[int, int]) -> Observation:
        self._started = True
        return _joined(self._call("reset", [seeds] * len(self._rows), self._timeout))

    def step(self, action: np.ndarray) -> Step:
        check_started(self._started)
        answers = self._call("step_and_count", [action[rows] for rows in self._rows], self._timeout)
        if self.attendance is not None:
            self.attendance.append(np.concatenate([present for _, present in answers]))
        obs, reward, terminated, truncated, final_obs, episodes = zip(*(step for step, _ in answers), strict=True)
        return Step(
            _joined(obs),
            np.concatenate(reward),
            np.concatenate(terminated),
            np.concatenate(truncated),
            {row: last for share in final_obs for row, last in share.items()},
            [episode for share in episodes for episode in share],
        )


def _joined(shares: Any) -> Observation:
    return {key: np.concatenate([share[key] for share in shares]) for key in shares[0]}
