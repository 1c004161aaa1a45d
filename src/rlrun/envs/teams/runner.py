"""Runs one env of several agents through episode after episode."""

from collections.abc import Hashable
from typing import Any, cast

import gymnasium as gym
import numpy as np

from rlrun.envs.base import Episode, Step
from rlrun.envs.checks import numbers_in
from rlrun.envs.history import History, saved_actions
from rlrun.envs.runner import RESEED_AFTER
from rlrun.envs.shaping import clip_reward
from rlrun.envs.teams.team import Team
from rlrun.settings.teams import TeamSettings
from rlrun.spaces import ACTION_MASK, ActionSpec, FrameStack, Misfit, Observation, ObservationSpec
from rlrun.spaces.privileged import STATE


class TeamRunner:
    """Steps one env, and keeps `rows`, a row for each of its `A` possible agents, up to date.

    An agent's stay is an episode of its row. The row of an absent agent is blank, and is marked as terminated in the
    step that brings the agent, so that it starts with no memory.
    """

    def __init__(
        self,
        env: gym.Env,
        index: int,
        settings: TeamSettings,
        specs: tuple[ObservationSpec, ActionSpec],
        rows: Step,
        *,
        restorable: bool,
    ) -> None:
        """`rows` holds views [A, ...] of the batch's arrays, and the batch's own `final_obs` and `episodes`."""
        self.env, self.index = env, index
        self._team = cast(Team, env.unwrapped)
        self._spec, self._actions = specs
        self._settings, self._rows, self._restorable = settings, rows, restorable
        self._own = {key: entry for key, entry in rows.obs.items() if not key.startswith(STATE)}
        count = len(self._team.numbers)
        self._stacks = [FrameStack(self._spec, {k: own[n] for k, own in self._own.items()}) for n in range(count)]
        self._writers = [self._spec.writer(stack) for stack in self._stacks]
        self._first_row = index * count
        self.present = np.zeros(count, bool)  # who acts in the next step
        self._histories: list[History] = []  # The one before the latest is replayed too, so there is more to check.

    def reset(self, seed: int) -> None:
        self._histories = [History(seed, keep_actions=self._restorable)]
        self._start_episode(seed)

    def step(self, action: np.ndarray, decoded: Any) -> None:
        """Step with the policy's actions [A, ...], of which `decoded` is the env's form."""
        team, rows, numbers = self._team, self._rows, self._team.numbers
        _, team_reward, *_ = self.env.step({agent: decoded[numbers[agent]] for agent in team.present})
        rows.reward[:], rows.terminated[:], rows.truncated[:] = 0, False, False
        for agent, (obs, reward, terminated, truncated) in team.outcomes.items():
            number = numbers[agent]
            rows.reward[number] = clip_reward(reward) if self._settings.clip_reward else reward
            rows.terminated[number], rows.truncated[number] = terminated, truncated
            if terminated:
                self._end_stay(number)
            else:
                self._writers[number](obs)
        for agent in team.present.keys() - team.outcomes.keys():
            rows.terminated[numbers[agent]] = True
            self._end_stay(numbers[agent])
            self._begin_stay(agent)
        if team.present or rows.truncated.any():
            self._observe_state()
        self._require_finite()
        self._histories[-1].add_step(action.tobytes(), rows.reward.tobytes(), rows.obs.values())
        for number in np.flatnonzero(rows.truncated).tolist():
            self._end_stay(number)
        if team.present and rows.truncated.any():  # Only the leavers' last state still holds what they saw.
            self._observe_state()
        if not self._restorable:  # An evaluation adds rewards up, for the score of an episode that it cuts short.
            rows.reward[:] = team_reward
        if not team.present:
            rows.episodes.append(Episode(self._first_row, team.score, team.length, self._mean_info()))
            self._start_next_episode()

    def _start_next_episode(self) -> None:
        if (seed := self._histories[-1].reseed(RESEED_AFTER)) is not None:
            self._histories = [self._histories[-1], History(seed, keep_actions=self._restorable)]
        for number in range(len(self.present)):
            if self._first_row + number not in self._rows.final_obs:
                self._rows.terminated[number] = True
                self._end_stay(number)
        self._start_episode(seed)

    def _start_episode(self, seed: int | None) -> None:
        self.env.reset(seed=seed)
        for number in range(len(self.present)):
            self._blank(number)
        for agent in self._team.present:
            self._begin_stay(agent)
        self._observe_state()
        self._require_finite()
        for entry in self._rows.obs.values():
            self._histories[-1].add_frame(entry)

    def _begin_stay(self, agent: Hashable) -> None:
        number = self._team.numbers[agent]
        self.present[number] = True
        self._writers[number](self._team.present[agent])

    def _end_stay(self, number: int) -> None:
        last: Observation = {key: entry[number].copy() for key, entry in self._rows.obs.items()}
        self._rows.final_obs[self._first_row + number] = last
        self._blank(number)

    def _blank(self, number: int) -> None:
        self.present[number] = False
        for key, entry in self._own.items():
            entry[number] = key == ACTION_MASK

    def _observe_state(self) -> None:
        if self._spec.state_spec is not None:
            state = self._spec.state_spec.encode(self._team.parallel_env.state())
            for key, entry in state.items():
                self._rows.obs[STATE + key][...] = entry
        elif self._spec.state is not None:
            for key in self._own.keys() - {ACTION_MASK}:
                self._rows.obs[STATE + key][...] = np.concatenate(self._own[key])

    def _require_finite(self) -> None:
        for name, values in (("reward", self._rows.reward), *self._rows.obs.items()):
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                where = tuple(np.argwhere(~np.isfinite(values))[0])
                part = name if name == "reward" else f"observation ({name})"
                raise Misfit(f"it returned {values[where]} in the {part} of {self._spec.agents[where[0]]}")

    def _mean_info(self) -> dict[str, float]:
        keys = [*self._settings.info_keys, "is_success"]
        infos = [numbers_in(info, keys) for info in self._team.last_infos.values()]
        values = {key: [info[key] for info in infos if key in info] for key in keys}
        return {key: float(np.mean(each)) for key, each in values.items() if each}

    def state_dict(self) -> list[dict[str, Any]]:
        """The seeds and actions to replay, which rebuilds the frame stacks and the returns."""
        *earlier, latest = self._histories
        kept = [history for history in earlier if history.actions is not None]
        return [history.state_dict(self._actions, len(self.present)) for history in (*kept, latest)]

    def load_state_dict(self, saved: list[dict[str, Any]], decode: Any) -> None:
        self.reset(saved[0]["seed"])
        for saved_history in saved:
            history = self._histories[-1]  # The last action of an earlier history starts the next one.
            for action in saved_actions(saved_history, self.index):
                self._rows.final_obs.clear()
                self.step(action, decode(action))
            history.confirm(saved_history, self.index)
