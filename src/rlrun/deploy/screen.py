"""An env that draws itself, into pictures or in a window."""

import os
import sys
import warnings

import gymnasium as gym
import numpy as np

from rlrun.envs import make_env
from rlrun.envs.pixels import allow_drawing_without_display, as_rgb_bytes, cannot_draw, has_display
from rlrun.envs.workarounds import render
from rlrun.errors import FAULTS, Refusal
from rlrun.settings.env import EnvSettings

_USUAL_FRAMES_A_SECOND = 30


class Screen:
    """Refuses an env that cannot draw. `asked_by` is the command or the `key=value` that wants it to."""

    def __init__(self, settings: EnvSettings, asked_by: str, *, window: bool) -> None:
        if window and not has_display() and "SDL_VIDEODRIVER" not in os.environ:
            raise Refusal(f"{asked_by} finds no display to open a window on. Record instead, with video=FILE.mp4.")
        if not window:
            allow_drawing_without_display()
        self._window = window
        try:
            self.env = self._make(settings)
        except FAULTS as error:
            raise cannot_draw(settings, asked_by, error) from error

    @property
    def frames_a_second(self) -> float:
        return self.env.metadata.get("render_fps") or _USUAL_FRAMES_A_SECOND

    def picture(self) -> np.ndarray:
        return as_rgb_bytes(render(self.env))

    def was_closed(self) -> bool:
        """Whether the user clicked the window away, which Gymnasium's own envs ignore."""
        pygame = sys.modules.get("pygame")
        return bool(self._window and pygame and pygame.display.get_init() and pygame.event.peek(pygame.QUIT))

    def close(self) -> None:
        self.env.close()

    def _make(self, settings: EnvSettings) -> gym.Env:
        """The env, once it has drawn its first picture."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*render")  # What does not work is refused here.
            env = make_env(settings, "human" if self._window else "rgb_array")
        try:
            if self._window and "human" not in env.metadata.get("render_modes", ()):
                raise ValueError('its metadata["render_modes"] has neither human nor rgb_array')
            env.reset(seed=0)
            if not self._window:
                as_rgb_bytes(env.render())
        except BaseException:
            env.close()
            raise
        return env
