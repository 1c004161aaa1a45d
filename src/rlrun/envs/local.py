"""Gymnasium envs, stepped one after another in this process."""

import logging
import traceback
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.base import Envs, NotRestorable, Step
from rlrun.envs.building import build_env, time_limit
from rlrun.envs.checks import check_seeds, check_started, decode_actions
from rlrun.envs.history import saved_envs
from rlrun.envs.player import Player
from rlrun.errors import Refusal, RunFailure
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK, ActionSpec, Observation, ObservationSpec

logger = logging.getLogger(__name__)


class LocalEnvs(Envs):
    """The envs numbered `indices`: a whole batch, or one worker's share of it."""

    def __init__(self, spec: EnvSpec, settings: EnvSettings, indices: range, *, restorable: bool) -> None:
        self.num_envs = len(indices)
        self._indices = indices
        self._started = False
        self._players: list[Player] = []
        env = build_env(spec, settings)
        try:
            self.time_limit = time_limit(env)
            self.action_spec = ActionSpec(env.action_space)
            self.observation_spec = ObservationSpec(
                env.observation_space, frame_stack=settings.frame_stack, hide=settings.hide, channels=settings.channels
            )
            _check_mask(self.observation_spec, self.action_spec)
        except Refusal:
            env.close()
            raise

        self._obs = self.observation_spec.zeros(self.num_envs)
        self._reward = np.zeros(self.num_envs, np.float32)
        self._ended = np.zeros((2, self.num_envs), bool)
        self._terminated, self._truncated = self._ended
        for slot, index in enumerate(indices):
            env = build_env(spec, settings) if slot else env
            row = {key: batch[slot] for key, batch in self._obs.items()}
            self._players.append(Player(env, index, settings, self.observation_spec, row, restorable=restorable))

    def reset(self, seeds: dict[int, int]) -> Observation:
        check_seeds(seeds, self._indices, first_reset=not self._started)
        for index, seed in seeds.items():
            try:
                self._players[index - self._indices.start].reset(int(seed))
            except Exception as error:
                raise _failure(index, "reset", error) from error
        self._started = True
        return self._obs

    def step(self, action: np.ndarray) -> Step:
        check_started(self._started)
        action = np.asarray(action, self.action_spec.dtype)
        decoded = decode_actions(action, self.action_spec, self.num_envs)
        is_scalar_box = decoded.ndim == 1 and self.action_spec.kind == "continuous"
        packed = action.tobytes()
        width = len(packed) // self.num_envs
        self._ended.fill(False)
        step = Step(self._obs, self._reward, self._terminated, self._truncated, {}, [])
        for slot, player in enumerate(self._players):
            try:
                self._reward[slot], ending = player.step(
                    decoded[slot, ...] if is_scalar_box else decoded[slot], packed[slot * width : (slot + 1) * width]
                )
            except RunFailure:
                raise
            except Exception as error:
                raise _failure(player.index, "step", error) from error
            if ending:
                step.terminated[slot], step.truncated[slot], step.last_obs[player.index], episode = ending
                if episode:
                    step.episodes.append(episode)
        return step

    def state_dict(self) -> dict[str, Any]:
        return {"envs": [player.state_dict(self.action_spec) for player in self._players]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for player, saved in zip(self._players, saved_envs(state, self.num_envs), strict=True):
            try:
                player.load_state_dict(saved, self.action_spec)
            except NotRestorable:
                raise
            except Exception as error:
                raise NotRestorable(f"env {player.index} raised {error!r} during its replay") from error
        self._started = True

    def close(self) -> None:
        while self._players:
            player = self._players.pop()
            try:
                player.env.close()
            except Exception as error:  # must not hide the failure that led here, nor spoil a finished run
                logger.warning("Env %d raised %r as it was closed.", player.index, error)


def _failure(index: int, call: str, error: Exception) -> RunFailure:
    trace = "".join(traceback.format_exception(error)).rstrip()
    return RunFailure(f"env {index} failed in {call}:\n{trace}")


def _check_mask(observations: ObservationSpec, actions: ActionSpec) -> None:
    mask = observations.shapes.get(ACTION_MASK)
    if mask is not None and mask != (sum(actions.choices),):
        raise Refusal(
            f"The observation's {ACTION_MASK} has {mask[0]} entries, not one for each choice in "
            f"{actions.space}. Correct it, or leave it out with env.hide=[{ACTION_MASK}]."
        )
