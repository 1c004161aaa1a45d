"""An env that draws itself, into pictures or in a window."""

import os
import sys
import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.deploy.extras import missing_extra
from rlrun.envs import make_env
from rlrun.errors import Refusal
from rlrun.settings.env import EnvSettings

_USUAL_FRAMES_A_SECOND = 30


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


class Screen:
    """Refuses an env that cannot draw. `asked_by` is the command or the `key=value` that wants it to."""

    def __init__(self, settings: EnvSettings, asked_by: str, *, window: bool) -> None:
        if window and not has_display() and "SDL_VIDEODRIVER" not in os.environ:
            raise Refusal(f"{asked_by} finds no display to open a window on. Record instead, with video=FILE.mp4.")
        if not window and not has_display():
            os.environ.setdefault("MUJOCO_GL", "egl")
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        self._window = window
        try:
            self.env = self._make(settings)
        except Exception as error:
            raise _cannot_draw(settings, asked_by, error) from error

    @property
    def frames_a_second(self) -> float:
        return self.env.metadata.get("render_fps") or _USUAL_FRAMES_A_SECOND

    def picture(self) -> np.ndarray:
        return _as_rgb_bytes(self.env.render())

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
                _as_rgb_bytes(env.render())
        except BaseException:
            env.close()
            raise
        return env


def _cannot_draw(settings: EnvSettings, asked_by: str, error: BaseException) -> Refusal:
    if isinstance(error, Refusal):  # `make_env` has put its own words around the cause.
        error = error.__cause__ or error
    if isinstance(error, gym.error.DependencyNotInstalled) and "pygame" in str(error):
        return missing_extra("video", asked_by)
    way_out = "It must take render_mode='rgb_array', list that in its metadata, and return a picture from render()."
    if "mujoco" in sys.modules and "GL" in repr(error):
        way_out = "MuJoCo draws without a display through EGL: on Debian, install libegl1 and libgl1-mesa-dri."
    cause = f"{type(error).__name__}: {error}"
    return Refusal(f"{asked_by}: env={settings.id or settings.name} cannot draw itself ({cause}). {way_out}")


def _as_rgb_bytes(drawn: Any) -> np.ndarray:
    """[H, W, 3] bytes from grey, RGB or RGBA pixels, which if they are floats may run from 0 to 1."""
    picture = np.atleast_3d(drawn)
    if np.ndim(drawn) not in (2, 3) or picture.shape[2] not in (1, 3, 4):
        raise ValueError(f"render() gave {drawn!r:.60}, which is no picture")
    if picture.dtype.kind in "fb" and picture.max() <= 1:
        picture = picture * 255
    return np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3)).astype(np.uint8)
