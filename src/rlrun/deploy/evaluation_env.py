"""Wraps one Gymnasium env so that its episodes are those of a run's evaluation."""

from typing import Any, SupportsFloat

import gymnasium as gym

from rlrun.envs.building import time_limit
from rlrun.envs.emulators import time_limit as atari_time_limit
from rlrun.envs.workarounds import pre_reset_hook
from rlrun.settings.env import AtariSettings
from rlrun.settings.run import RunSettings


class EvaluationEnv(gym.Wrapper):
    """Makes each episode depend on its seed alone, and truncates it at `eval.max_steps`."""

    def __init__(self, env: gym.Env, settings: RunSettings) -> None:
        super().__init__(env)
        limit = atari_time_limit(settings.env) if isinstance(settings.env, AtariSettings) else time_limit(env)
        self._cap = settings.eval.cap(limit or settings.env.max_episode_steps)
        self._before_reset = pre_reset_hook(env)
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if self._before_reset:
            self._before_reset(self.unwrapped)
        self._steps = 0
        # Users' envs often take no options.
        return self.env.reset(seed=seed) if options is None else self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        return obs, reward, terminated, truncated or self._steps >= self._cap, info
