"""Runs one Gymnasium env through episode after episode."""

import struct
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.base import Episode
from rlrun.envs.checks import numbers_in, read_reset, read_step
from rlrun.envs.history import History, saved_actions
from rlrun.envs.shaping import clip_reward, lost_life
from rlrun.envs.workarounds import pre_reset_hook
from rlrun.errors import RunFailure
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, FrameStack, Observation, ObservationSpec

# An episode that ends this many steps or more after the last seeded reset is followed by another seeded reset.
# A restore replays from such a reset, so it also works for envs that sample from generators of their own.
RESEED_AFTER = 250

_pack_outcome = struct.Struct("<d??").pack

# For the learner: terminated, truncated, the final observation, and the episode (None if only a life was lost).
Ending = tuple[bool, bool, Observation, Episode | None]


class EnvRunner:
    """Steps one env, sums its return, resets it when an episode ends, and keeps its stacked observation in `row`."""

    def __init__(
        self,
        env: gym.Env,
        index: int,
        settings: EnvSettings,
        spec: ObservationSpec,
        row: Observation,
        *,
        restorable: bool,
    ) -> None:
        self.env = env
        self.index = index
        self._restorable = restorable
        self._clip_reward = settings.clip_reward
        self._life_loss = settings.life_loss
        self._info_keys = [*settings.info_keys, "is_success"]
        self._stack = FrameStack(spec, row)
        self._observe = spec.writer(self._stack)
        self._newest = [frame.data for frame in self._stack.newest.values()]  # quicker to checksum than arrays
        self._before_reset = pre_reset_hook(env)
        self._history = History(0, keep_actions=False)
        # Replayed too, or a restore just after a seeded reset would have next to nothing to check.
        self._earlier_history: History | None = None
        self._score = 0.0
        self._length = 0
        self._lives = 0

    def reset(self, seed: int) -> None:
        self._earlier_history = None
        self._history = History(seed, keep_actions=self._restorable)
        self._start_episode(seed)

    def step(self, action: Any, policy_action: bytes) -> tuple[float, Ending | None]:
        """Step with `action`, the env's form of `policy_action`. Returns the learner's reward and any ending."""
        answer = self.env.step(action)
        try:
            raw, reward, terminated, truncated, info = answer
            reward = reward.item() if type(reward) is np.ndarray else float(reward)
            outcome = _pack_outcome(reward, terminated, truncated)
        except Exception:
            read_step(answer)  # Too slow for every step, it says what is wrong.
            raise
        self._observe(raw)
        self._history.add_step(policy_action, outcome, self._newest)
        self._score += reward
        self._length += 1
        if self._clip_reward:
            reward = clip_reward(reward)

        life_ended = self._life_loss and self._lost_life(info)
        if terminated or truncated:
            if type(info) is not dict:
                read_step(answer)
            episode = Episode(self.index, self._score, self._length, numbers_in(info, self._info_keys))
            ending = (bool(terminated) or life_ended, bool(truncated), self._stack.copy(), episode)
            self._start_next_episode()
            return reward, ending
        return reward, (True, False, self._stack.copy(), None) if life_ended else None

    def state_dict(self, spec: ActionSpec) -> list[dict[str, Any]]:
        """The seeds and actions to replay, which rebuilds the frame stack, the return and the lives."""
        earlier = self._earlier_history
        histories = [earlier, self._history] if earlier and earlier.actions is not None else [self._history]
        return [history.state_dict(spec) for history in histories]

    def load_state_dict(self, saved: list[dict[str, Any]], spec: ActionSpec) -> None:
        self.reset(saved[0]["seed"])
        for saved_history in saved:
            history = self._history  # the last action of an earlier history starts the next one
            for action in saved_actions(saved_history, self.index):
                self.step(spec.decode(action), action.tobytes())
            history.confirm(saved_history, self.index)

    def _start_next_episode(self) -> None:
        if (seed := self._history.reseed(RESEED_AFTER)) is not None:
            self._earlier_history = self._history
            self._history = History(seed, keep_actions=self._restorable)
        self._start_episode(seed)

    def _start_episode(self, seed: int | None) -> None:
        if self._before_reset:
            self._before_reset(self.env.unwrapped)
        raw, info = read_reset(self.env.reset(seed=seed))
        self._score, self._length, self._lives = 0.0, 0, info.get("lives", 0)
        self._stack.reset()
        self._observe(raw)
        for frame in self._newest:
            self._history.add_frame(frame)

    def _lost_life(self, info: dict[str, Any]) -> bool:
        if "lives" not in info:
            raise RunFailure(f'env.life_loss=true, but env {self.index} gives no info["lives"]. Turn it off.')
        before, self._lives = self._lives, info["lives"]
        return bool(lost_life(before, self._lives))
