"""An env that renders, to frames or in a window."""

import os
import sys
from functools import partial

import numpy as np

from rlrun.envs import make_env
from rlrun.envs.pixels import as_rgb_bytes, cannot_draw, has_display, make_drawing_env
from rlrun.envs.workarounds import render
from rlrun.errors import FAULTS, Refusal
from rlrun.settings.env import EnvSettings

_USUAL_FRAMES_A_SECOND = 30


class Screen:
    """Makes an env that renders, or refuses. `asked_by` is the command or `key=value` that needs it to."""

    def __init__(self, settings: EnvSettings, asked_by: str, *, window: bool) -> None:
        if window and not has_display() and "SDL_VIDEODRIVER" not in os.environ:
            raise Refusal(f"{asked_by} finds no display to open a window on. Record instead, with video=FILE.mp4.")
        self._window = window
        try:
            self.env = make_drawing_env(partial(make_env, settings), "human" if window else "rgb_array")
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
