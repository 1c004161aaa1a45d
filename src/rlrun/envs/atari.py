"""Atari games on ale-py's native vector env, with DeepMind's preprocessing."""

import struct
from typing import Any

import numpy as np

from rlrun.envs.base import Envs, Episode, Step
from rlrun.envs.checks import check_seeds, check_started, decode_actions
from rlrun.envs.emulators import fire_action, make_emulators, time_limit
from rlrun.envs.history import History, saved_actions, saved_envs
from rlrun.envs.shaping import lost_life
from rlrun.settings.env import AtariSettings
from rlrun.spaces import IMAGE, ActionSpec, Observation, ObservationSpec

# ALE's state cannot be saved, so a restore replays each env from its last seeded reset. Such a reset reloads
# the ROM, at the price of hundreds of steps, so it is done only at the first episode end after this many.
RESEED_AFTER = 10_000

_pack_outcome = struct.Struct("<q?").pack


def make_batch(settings: AtariSettings, num_envs: int, *, threads: int, restorable: bool, watched: bool) -> Envs:
    """The `atari` backend. Its envs are ALE's own, so their first steps need no watching."""
    return AtariEnvs(settings, num_envs, threads, restorable=restorable)


class AtariEnvs(Envs):
    """A batch of Atari envs. ALE plays whole games with raw rewards; this class adds life loss and clipping."""

    def __init__(self, settings: AtariSettings, num_envs: int, threads: int, *, restorable: bool) -> None:
        self._settings = settings
        self._restorable = restorable
        self._emulators = make_emulators(settings, num_envs, threads)
        self._fire = fire_action(self._emulators) if settings.fire_reset else None
        self.num_envs = num_envs
        self.time_limit = time_limit(settings)
        self.action_spec = ActionSpec(self._emulators.single_action_space)
        self.observation_spec = ObservationSpec(
            self._emulators.single_observation_space,
            frame_stack=settings.frame_stack,
            channels="last",
            stacked_by_env=True,
        )

        self._histories: dict[int, History] = {}
        self._screens = np.zeros(self._emulators.observation_space.shape or (), np.uint8)  # [B, frames, H, W]
        self._lives = np.zeros(num_envs, np.int32)
        self._lost_life = np.zeros(num_envs, bool)
        self._scores = np.zeros(num_envs, np.int64)
        self._lengths = np.zeros(num_envs, np.int64)

    def lives(self, index: int) -> int:
        """The lives that env `index` has left. Just after a game is over, they are those of the next game."""
        return int(self._lives[index])

    def reset(self, seeds: dict[int, int]) -> Observation:
        check_seeds(seeds, range(self.num_envs), first_reset=not self._histories)
        if seeds:
            indices = sorted(seeds)
            screens, info = self._emulators.reset(
                seed=np.array([seeds[index] for index in indices]),
                options={"reset_mask": np.isin(np.arange(self.num_envs), indices)},
            )
            self._screens[indices] = screens[indices]
            self._lives[indices] = info["lives"][indices]
            self._lost_life[indices] = self._scores[indices] = self._lengths[indices] = 0
            for index in indices:
                self._histories[index] = History(int(seeds[index]), keep_actions=self._restorable)
        return _encode(self._screens)

    def step(self, action: np.ndarray) -> Step:
        check_started(bool(self._histories))
        # An action out of range would hang ALE beyond the reach of Ctrl-C.
        action = decode_actions(np.asarray(action, np.int64), self.action_spec, self.num_envs)
        # Breakout and its like wait for FIRE after a lost life, and ALE presses it only at a game's start.
        pressed = action if self._fire is None else np.where(self._lost_life, self._fire, action)
        self._screens, reward, terminated, truncated, info = self._emulators.step(np.ascontiguousarray(pressed))

        game_over = terminated | truncated
        lives = info["lives"]  # where a game is over, those of the next
        self._lost_life = lost_life(self._lives, lives) & ~game_over
        self._lives = lives
        self._scores += reward
        self._lengths += 1
        if self._restorable:
            self._record(action, reward, game_over)

        final_obs: dict[int, Observation] = {}
        if self._settings.life_loss:
            terminated = terminated | self._lost_life
            for index in np.flatnonzero(self._lost_life).tolist():
                final_obs[index] = _encode(self._screens[index].copy(), batched=False)
        episodes = []
        for index in np.flatnonzero(game_over).tolist():
            # The other rows of final_obs are uninitialised memory.
            final_obs[index] = _encode(info["final_obs"][index].copy(), batched=False)
            episodes.append(self._end_episode(index))
        if self._settings.clip_reward:
            reward = np.sign(reward)  # They are whole numbers, so all are finite.
        return Step(_encode(self._screens), reward.astype(np.float32), terminated, truncated, final_obs, episodes)

    def _record(self, action: np.ndarray, reward: np.ndarray, game_over: np.ndarray) -> None:
        outcomes = list(map(_pack_outcome, reward.tolist(), game_over.tolist()))
        for index, history in self._histories.items():
            history.add_step(action[index].tobytes(), outcomes[index], [self._screens[index, -1]])

    def _end_episode(self, index: int) -> Episode:
        episode = Episode(index, float(self._scores[index]), int(self._lengths[index]), {})
        self._scores[index] = self._lengths[index] = 0
        if (seed := self._histories[index].reseed(RESEED_AFTER)) is not None:
            self.reset({index: seed})
        return episode

    def state_dict(self) -> dict[str, Any]:
        """Each env's seed and actions. Replaying them rebuilds the frame stacks, returns and lives."""
        return {"envs": [history.state_dict(self.action_spec) for _, history in sorted(self._histories.items())]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        saved = saved_envs(state, self.num_envs)
        logs = [saved_actions(history, index) for index, history in enumerate(saved)]
        # The envs can only step together. So each idles, and is reset just in time to finish with the others.
        longest = max(map(len, logs))
        actions = np.stack([np.pad(log, (longest - len(log), 0)) for log in logs], axis=1)  # [longest, B]
        for time in range(longest + 1):
            due = [index for index, log in enumerate(logs) if time in (0, longest - len(log))]
            self.reset({index: saved[index]["seed"] for index in due})
            if time < longest:
                self.step(actions[time])
        for index, history in enumerate(saved):
            self._histories[index].confirm(history, index)

    def close(self) -> None:
        # ALE's threads stop when the object is dropped, not when it is closed.
        vars(self).pop("_emulators", None)


def _encode(screens: np.ndarray, *, batched: bool = True) -> Observation:
    """[B?, frames, H, W] stays as it is; in colour, [B?, frames, H, W, 3] becomes [B?, frames * 3, H, W]."""
    if screens.ndim == 4 + batched:
        screens = np.moveaxis(screens, -1, -3).reshape(*screens.shape[:-4], -1, *screens.shape[-3:-1])
    return {IMAGE: screens}
