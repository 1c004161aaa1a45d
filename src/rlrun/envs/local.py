"""Gymnasium envs, stepped one after another in this process."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.base import Envs, NotRestorable, Step
from rlrun.envs.building import build_env, close_quietly, is_stock, read_spaces, time_limit
from rlrun.envs.checks import check_seeds, check_started, decode_actions
from rlrun.envs.first_steps import FirstSteps
from rlrun.envs.history import saved_envs
from rlrun.envs.lookup import spec_of
from rlrun.envs.random_streams import OwnRandomStreams
from rlrun.envs.runner import EnvRunner
from rlrun.errors import FAULTS, RunFailure, explain
from rlrun.settings.env import EnvSettings
from rlrun.spaces import Misfit, Observation


def make_batch(settings: EnvSettings, num_envs: int, *, threads: int, restorable: bool, watched: bool) -> Envs:
    """The `local` backend, which uses no threads."""
    return LocalEnvs(spec_of(settings), settings, range(num_envs), restorable=restorable, watched=watched)


class LocalEnvs(Envs):
    """The envs numbered `indices`, stepped in turn: a whole batch, or one worker's share of it."""

    def __init__(
        self,
        spec: EnvSpec,
        settings: EnvSettings,
        indices: range,
        *,
        restorable: bool,
        watched: bool = False,
        in_worker: bool = False,
    ) -> None:
        """If `watched`, env 0 warns of what looks wrong in its first steps."""
        self.num_envs = len(indices)
        self._indices, self._label = indices, settings.label
        self._started = False
        self._envs: list[gym.Env] = []
        try:
            # Envs for evaluation are all built alike, so that a score does not depend on their number.
            self._envs.append(first := build_env(spec, settings, index=indices[0] if restorable else 0))
            self.time_limit = time_limit(first)
            self.observation_spec, self.action_spec = read_spaces(first, settings)
            self._envs.extend(build_env(spec, settings, index=index if restorable else 0) for index in indices[1:])
        except BaseException:
            self.close()
            raise

        self._own_streams = [env for env in self._envs if isinstance(env, OwnRandomStreams)]
        if restorable and not in_worker:
            for own in self._own_streams:
                own.drop_unused_streams_soon()
        if watched and indices[0] == 0:
            self._envs[0] = FirstSteps(first, settings, self, stock=is_stock(spec, settings))

        self._obs = self.observation_spec.zeros(self.num_envs)
        self._reward = np.zeros(self.num_envs, np.float32)
        self._ended = np.zeros((2, self.num_envs), bool)
        self._terminated, self._truncated = self._ended
        self._any_ended = False
        self._runners: list[EnvRunner] = []
        for slot, (index, env) in enumerate(zip(indices, self._envs, strict=True)):
            row = {key: batch[slot] for key, batch in self._obs.items()}
            self._runners.append(EnvRunner(env, index, settings, self.observation_spec, row, restorable=restorable))
        # Each env's row, its runner, and where its action lies in the bytes of the batch.
        width = self.action_spec.dtype.itemsize * math.prod(self.action_spec.shape)
        self._slots = [(row, each, slice(row * width, (row + 1) * width)) for row, each in enumerate(self._runners)]

    def describe(self) -> tuple[dict[str, Any], dict[str, Any], int | None]:
        """The spaces and the time limit, in a form that a worker can send."""
        return self.observation_spec.to_json(), self.action_spec.to_json(), self.time_limit

    def reset(self, seeds: dict[int, int]) -> Observation:
        check_seeds(seeds, self._indices, first_reset=not self._started)
        for index, seed in seeds.items():
            try:
                self._runners[index - self._indices.start].reset(int(seed))
            except FAULTS as error:
                raise self._failure(index, "reset", error) from error
        self._started = True
        return self._obs

    def step(self, action: np.ndarray) -> Step:
        check_started(self._started)
        action = np.asarray(action, self.action_spec.dtype)
        decoded = self.action_spec.rows(decode_actions(action, self.action_spec, self.num_envs))
        if self._any_ended:
            self._ended.fill(False)
            self._any_ended = False
        packed, reward = action.tobytes(), self._reward
        final_obs: dict[int, Observation] = {}
        episodes = []
        try:
            for row, runner, own_bytes in self._slots:
                reward[row], ending = runner.step(decoded[row], packed[own_bytes])
                if ending:
                    self._any_ended = True
                    self._terminated[row], self._truncated[row], final_obs[runner.index], episode = ending
                    if episode:
                        episodes.append(episode)
        except RunFailure:
            raise
        except FAULTS as error:
            raise self._failure(runner.index, "step", error) from error
        return Step._make((self._obs, reward, self._terminated, self._truncated, final_obs, episodes))

    def state_dict(self) -> dict[str, Any]:
        envs = [runner.state_dict(self.action_spec) for runner in self._runners]
        for histories, own in zip(envs, self._own_streams, strict=False):
            if own.kept is not None:
                histories[0]["random_streams"] = sorted(own.kept)
        return {"envs": envs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        envs = saved_envs(state, self.num_envs)
        if isinstance(self._envs[0], FirstSteps):
            self._envs[0].stop_watching()  # The run has had its first steps.
        for histories, own in zip(envs, self._own_streams, strict=False):
            if "random_streams" in histories[0]:
                own.keep_only(histories[0]["random_streams"])
        for runner, saved in zip(self._runners, envs, strict=True):
            try:
                runner.load_state_dict(saved, self.action_spec)
            except NotRestorable:
                raise
            except FAULTS as error:
                raise NotRestorable(f"env {runner.index} failed during its replay: {explain(error)}") from error
        self._started = True

    def close(self) -> None:
        while self._envs:
            close_quietly(self._envs.pop(), f"Env {self._indices[len(self._envs)]}")

    def _failure(self, index: int, call: str, error: BaseException) -> RunFailure:
        cause = f"{error}." if isinstance(error, Misfit) else explain(error, always_trace=True)
        if "(expected 5, got 4)" in str(error):  # A wrapper has met the answer first.
            cause = f"step must return (observation, reward, terminated, truncated, info). {cause}"
        return RunFailure(f"env={self._label}: env {index} failed in {call}: {cause}")
