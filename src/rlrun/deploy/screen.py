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
        self._cannot_draw = f"{asked_by}: env={settings.id or settings.name} cannot draw itself"
        try:
            self.env = self._make(settings)
        except gym.error.DependencyNotInstalled as error:
            raise missing_extra("video", asked_by) if "pygame" in str(error) else self._refusal(error) from None
        except Exception as error:
            raise self._refusal(error) from error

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

    def _refusal(self, error: Exception) -> Refusal:
        cause = error.__cause__ if isinstance(error, Refusal) else error
        if cause is None or (cause is not error and "render_mode" not in str(cause)):
            return Refusal(str(error))  # It cannot be made at all.
        way_out = "It must take render_mode='rgb_array', list that in its metadata, and return a picture from render()."
        if "mujoco" in sys.modules and "GL" in f"{cause!r}":
            way_out = "MuJoCo draws without a display through EGL: on Debian, install libegl1 and libgl1-mesa-dri."
        return Refusal(f"{self._cannot_draw} ({type(cause).__name__}: {cause}). {way_out}")


def _as_rgb_bytes(drawn: Any) -> np.ndarray:
    """[H, W, 3] bytes from grey, RGB or RGBA pixels, which if they are floats may run from 0 to 1."""
    picture = np.atleast_3d(drawn)
    if np.ndim(drawn) not in (2, 3) or picture.shape[2] not in (1, 3, 4):
        raise ValueError(f"render() gave {drawn!r:.60}, which is no picture")
    if picture.dtype.kind in "fb" and picture.max() <= 1:
        picture = picture * 255
    return np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3)).astype(np.uint8)
