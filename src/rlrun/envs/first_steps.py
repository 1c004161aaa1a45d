"""Watches a training env's first steps, and warns of what `rlrun check` would."""

import logging
from typing import Any

import gymnasium as gym

from rlrun.envs.base import Envs
from rlrun.envs.checkup.advice import early_advice, mask_advice
from rlrun.envs.checkup.random_play import RandomPlay
from rlrun.settings.env import EnvSettings

_STEPS = 256

logger = logging.getLogger(__name__)


class FirstSteps(gym.Wrapper):
    """A wrapper that looks at an env's first steps, logs any warnings, and then takes itself out of `step`."""

    def __init__(self, env: gym.Env, settings: EnvSettings, envs: Envs, *, stock: bool) -> None:
        """A `stock` env (see `is_stock`) is warned only of an unused mask: its scales are its authors' choice."""
        super().__init__(env)
        self._settings, self._envs = settings, envs
        self._advice = mask_advice if stock else early_advice
        self._play: RandomPlay | None = RandomPlay()

    def stop_watching(self) -> None:
        self._play = None
        self.step = self.env.step  # type: ignore[method-assign]

    def reset(self, **arguments: Any) -> Any:
        answer = self.env.reset(**arguments)
        self.watch(answer, is_step=False)
        return answer

    def step(self, action: Any) -> Any:
        answer = self.env.step(action)
        self.watch(answer, is_step=True)
        return answer

    def close(self) -> None:
        self._warn()  # A run may be shorter than the watch.
        self.env.close()

    @property
    def is_watching(self) -> bool:
        return self._play is not None

    def watch(self, answer: Any, *, is_step: bool) -> None:
        """Take note of what a reset or a step returned."""
        if (play := self._play) is None:
            return
        play.steps += is_step
        try:
            (play.see_step if is_step else play.see_reset)(self.env, self._envs.observation_spec, answer)
        except Exception:  # The run meets the same fault next, and reports it.
            self.stop_watching()
        if play.steps >= _STEPS:
            self._warn()

    def _warn(self) -> None:
        if self._play is not None and self._play.steps:
            for text in self._advice(self._play, self._settings, self._envs):
                logger.warning("Warning: env=%s: %s", self._settings.label, text)
        self.stop_watching()
