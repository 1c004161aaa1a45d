"""A policy that picks among the allowed actions at random, and what it meets."""

import time
import traceback
import warnings
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ACTION_MASK, ActionSpec, Observation, ObservationSpec


@dataclass(frozen=True)
class Budget:
    episodes: int
    cap: int  # steps an episode
    seconds: float


@dataclass
class RandomPlay:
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

    @property
    def speed(self) -> float:
        return self.steps / self.seconds if self.seconds else 0.0

    def observe(self, name: str, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise _Fault(f"The env returned {values[~np.isfinite(values)][0]} in its {name} at step {self.steps}.")
        low, high = self.ranges.get(name, (values, values))
        self.ranges[name] = np.minimum(low, values), np.maximum(high, values)


class _Fault(Exception):
    pass


class RandomPlayer:
    def __init__(self, env: gym.Env, observations: ObservationSpec, actions: ActionSpec, seed: int) -> None:
        self._env, self._observations, self._actions, self._seed = env, observations, actions, seed
        self._observer, self._rng = observations.observer(), generator(seed, "check")
        self._play = RandomPlay()

    def play(self, budget: Budget) -> RandomPlay:
        play, deadline = self._play, time.monotonic() + budget.seconds
        try:
            for number in range(budget.episodes):
                self._play_episode(number, budget.cap, deadline)
                if time.monotonic() > deadline:
                    break
        except _Fault as fault:
            play.fault = str(fault)
        except Exception:
            play.fault = f"The env failed after {play.steps} steps:\n{traceback.format_exc().rstrip()}"
        return play

    def _play_episode(self, number: int, cap: int, deadline: float) -> None:
        play = self._play
        obs, score, length, ending = self._reset(number), 0.0, 0, "cut"
        while ending == "cut" and length < cap and (not length or time.monotonic() < deadline):
            mask = obs.get(ACTION_MASK)
            play.without_actions += mask is not None and not mask.any()
            raw, reward, terminated, truncated, info = self._step(self._actions.random(1, mask, self._rng)[0])
            play.observe("reward", reward := np.array(reward, np.float64).reshape(()))
            obs, score, length = self._see(raw), score + reward.item(), length + 1
            if terminated or truncated:
                ending = "terminated" if terminated else "truncated"
                play.last_info_keys |= info.keys()
        play.returns.append(score)
        play.lengths.append(length)
        play.endings.append(ending)

    def _reset(self, number: int) -> Observation:
        self._observer.reset()
        answer = self._env.reset(seed=derive_seed(self._seed, "check", number))
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
            raise _Fault(f"reset must return (observation, info), not {answer!r:.200}")
        return self._see(answer[0])

    def _step(self, action: np.ndarray) -> tuple[Any, ...]:
        decoded, started = self._actions.decode(action), time.perf_counter()
        answer = self._env.step(decoded)
        self._play.seconds += time.perf_counter() - started
        self._play.steps += 1
        if len(answer) != 5:
            raise _Fault(f"step must return (observation, reward, terminated, truncated, info), not {answer!r:.200}")
        return answer

    def _see(self, raw: Any) -> Observation:
        try:
            obs = self._observer(raw)
        except ValueError as misfit:
            raise _Fault(f"{misfit}, at step {self._play.steps}.") from None
        for key, (width, *_) in self._observations.frame_shapes.items():
            if key != ACTION_MASK:
                self._play.observe(f"observation ({key})", obs[key][-width:])  # the newest frame
        with warnings.catch_warnings(action="ignore"):  # Gymnasium's checker makes the same complaints.
            self._play.outside_space += not self._env.observation_space.contains(raw)
        return obs
