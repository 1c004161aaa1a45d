"""Runs a uniformly random policy in an env, and collects statistics of what the env returns."""

import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.building import wrappers_of
from rlrun.envs.checks import read_reset, read_step
from rlrun.envs.masks import offered_mask
from rlrun.errors import FAULTS, explain
from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ACTION_MASK, ActionSpec, Misfit, Observation, ObservationSpec


@dataclass(frozen=True)
class Budget:
    """The limits of a random policy's run: episodes, steps in each, and seconds in all."""

    episodes: int
    cap: int  # steps an episode
    seconds: float


@dataclass
class RandomPlay:
    """Statistics of an env, from the random policy or from the first steps of training."""

    returns: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    endings: list[str] = field(default_factory=list)  # terminated, truncated, or cut by the budget
    ranges: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # of each number, by entry
    last_info_keys: set[str] = field(default_factory=set)
    outside_space: int = 0  # observations
    without_actions: int = 0  # observations whose mask allows nothing, though the episode goes on
    steps: int = 0
    seconds: float = 0.0  # spent in the env's steps
    fault: str | None = None  # what ended the play early
    mangled: dict[str, tuple[float, float]] = field(default_factory=dict)  # the range of images that bytes cannot hold
    offered_masks: set[str] = field(default_factory=set)  # "method" or "info"
    wrappers: set[type] = field(default_factory=set)
    has_ended: bool = False  # whether any episode has

    @property
    def speed(self) -> float:
        return self.steps / self.seconds if self.seconds else 0.0

    def observe(self, name: str, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise _NotFinite(f"The env returned {values[~np.isfinite(values)][0]} in its {name} at step {self.steps}.")
        low, high = self.ranges.get(name, (values, values))
        self.ranges[name] = np.minimum(low, values), np.maximum(high, values)

    def see_reset(self, env: gym.Env, spec: ObservationSpec, answer: Any) -> Observation:
        """Take note of what `env.reset` answered. Returns the encoded frame."""
        self.wrappers = set(map(type, wrappers_of(env))) | getattr(env.unwrapped, "inner_wrappers", set())
        return self._see(env, spec, *read_reset(answer), over=False)

    def see_step(self, env: gym.Env, spec: ObservationSpec, answer: Any) -> tuple[Observation, float, str | None]:
        """Take note of what `env.step` answered. Returns the encoded frame, the reward and any ending."""
        raw, reward, terminated, truncated, info = read_step(answer)
        self.observe("reward", np.array(reward))
        ending = "terminated" if terminated else "truncated" if truncated else None
        if ending:
            self.has_ended = True
            self.last_info_keys |= info.keys()
        return self._see(env, spec, raw, info, over=bool(ending)), reward, ending

    def _see(self, env: gym.Env, spec: ObservationSpec, raw: Any, info: Any, *, over: bool) -> Observation:
        with warnings.catch_warnings(action="ignore"):  # Gymnasium's checker makes the same complaints.
            frame = _newest_frame(spec, raw)
            self.outside_space += not env.observation_space.contains(raw)
        for key, entry in frame.items():
            if key != ACTION_MASK:
                self.observe(f"observation ({key})", entry)
        self.without_actions += ACTION_MASK in frame and not over and not frame[ACTION_MASK].any()
        self.offered_masks |= set(filter(None, [offered_mask(env, info)]))
        for leaf in () if spec.stacked_by_env else spec.leaves:
            if leaf.kind == "image" and leaf.encoded_dtype == np.uint8:
                self._see_bytes(leaf.entry, leaf.encode(raw), frame[leaf.entry])
        return frame

    def _see_bytes(self, key: str, given: np.ndarray, kept: np.ndarray) -> None:
        # Cutting 200.7 to 200 does no harm, but cutting 0.7 to 0 or wrapping 300 round does.
        if given.dtype != np.uint8 and np.abs(given - kept.astype(float)).max() > 0.1 * np.abs(given).max():
            low, high = self.mangled.get(key, (np.inf, -np.inf))
            self.mangled[key] = min(low, float(given.min())), max(high, float(given.max()))


def _newest_frame(spec: ObservationSpec, raw: Any) -> Observation:
    return spec.encode(raw[-1] if spec.stacked_by_env and np.shape(raw) == spec.space.shape else raw)


class _NotFinite(Exception):
    pass


class RandomPlayer:
    """Takes uniformly random allowed actions in one env, and collects a `RandomPlay`."""

    def __init__(self, env: gym.Env, observations: ObservationSpec, actions: ActionSpec, seed: int) -> None:
        self._env, self._observations, self._actions, self._seed = env, observations, actions, seed
        self._rng = generator(seed, "check")
        self._play = RandomPlay()

    def play(self, budget: Budget) -> RandomPlay:
        play, deadline = self._play, time.monotonic() + budget.seconds
        try:
            for number in range(budget.episodes):
                self._play_episode(number, budget.cap, deadline)
                if time.monotonic() > deadline:
                    break
        except _NotFinite as fault:
            play.fault = str(fault)
        except Misfit as misfit:
            play.fault = f"{misfit}, at step {play.steps}."
        except FAULTS as error:
            play.fault = f"The env failed after {play.steps} steps: {explain(error, always_trace=True)}"
        return play

    def _play_episode(self, number: int, cap: int, deadline: float) -> None:
        play, answer = self._play, self._env.reset(seed=derive_seed(self._seed, "check", number))
        obs, score, length, ending = play.see_reset(self._env, self._observations, answer), 0.0, 0, None
        while not ending and length < cap and (not length or time.monotonic() < deadline):
            answer = self._step(self._actions.random(1, obs.get(ACTION_MASK), self._rng)[0])
            obs, reward, ending = play.see_step(self._env, self._observations, answer)
            score, length = score + reward, length + 1
        play.returns.append(score)
        play.lengths.append(length)
        play.endings.append(ending or "cut")

    def _step(self, action: np.ndarray) -> Any:
        decoded, started = self._actions.decode(action), time.perf_counter()
        answer = self._env.step(decoded)
        self._play.seconds += time.perf_counter() - started
        self._play.steps += 1
        return answer
