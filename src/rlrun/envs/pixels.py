"""Rendering: an env's frames as RGB pictures, and as observations for `env.pixels`."""

import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from rlrun.envs.kinds import backend_name
from rlrun.envs.workarounds import render
from rlrun.errors import FAULTS, Refusal, explain
from rlrun.extras import missing_extra
from rlrun.settings.env import EnvSettings
from rlrun.spaces.leaves import ACTION_MASK, walk


def has_display() -> bool:
    """Whether a window can be opened. Only Linux is ever taken to have no display."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def allow_drawing_without_display() -> None:
    """Where there is no display, have MuJoCo and pygame render off screen, unless the user chose otherwise."""
    if not has_display():
        os.environ.setdefault("MUJOCO_GL", "egl")
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


def as_rgb_bytes(drawn: Any) -> np.ndarray:
    """Convert grey, RGB or RGBA pixels to uint8 [H, W, 3]. Floats that are at most 1 are scaled to 255."""
    picture = np.atleast_3d(drawn)
    if np.ndim(drawn) not in (2, 3) or picture.shape[2] not in (1, 3, 4):
        raise ValueError(f"render() gave {drawn!r:.60}, which is no picture")
    if picture.dtype.kind in "fb" and picture.max() <= 1:
        picture = picture * 255
    return np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3)).astype(np.uint8)


def make_drawing_env(make: Callable[[str], gym.Env], render_mode: str) -> gym.Env:
    """Return `make(render_mode)` once it has drawn a first picture. If it cannot, close it and raise the cause."""
    in_window = render_mode == "human"
    if not in_window:
        allow_drawing_without_display()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*render")  # The caller refuses an env that cannot draw.
        env = make(render_mode)
    try:
        if in_window and "human" not in env.metadata.get("render_modes", ()):
            raise ValueError('its metadata["render_modes"] has neither human nor rgb_array')
        env.reset(seed=0)
        if not in_window and not isinstance(env, Pixels):  # Those two draw as they are reset.
            as_rgb_bytes(env.render())
    except BaseException:
        with suppress(*FAULTS):
            env.close()
        raise
    return env


def cannot_draw(settings: EnvSettings, asked_by: str, error: BaseException) -> Refusal:
    """The refusal for an env that failed to render. `asked_by` is the command or key that needed it to."""
    if isinstance(error, Refusal):  # `make_env` has put its own words around the cause.
        error = error.__cause__ or error
    if isinstance(error, gym.error.DependencyNotInstalled) and "pygame" in str(error):
        return missing_extra("video", asked_by)
    way_out = "It must take render_mode='rgb_array', list that in its metadata, and return a picture from render()."
    if backend_name(settings) == "tensor":
        way_out = "A TensorEnv needs a method render(state) that returns a picture [H, W, 3]."
    if "mujoco" in sys.modules and "GL" in repr(error):
        way_out = "MuJoCo draws without a display through EGL: on Debian, install libegl1 and libgl1-mesa-dri."
    cause, _, trace = explain(error).partition("\n")
    # Gymnasium's base class raises this, and there is nothing to look up.
    details = "" if isinstance(error, NotImplementedError) else trace
    return Refusal(f"{asked_by}: env={settings.label} cannot draw itself ({cause}). {way_out}\n{details}".rstrip())


class Pixels(gym.ObservationWrapper):
    """Replaces the observation with the rendered frame, [height, width, 3 or 1]. An action mask is kept."""

    def __init__(self, env: gym.Env, height: int, width: int, grayscale: bool, *, legacy: bool = False) -> None:
        """With `legacy`, a mask in several parts is dropped."""
        super().__init__(env)
        self._size, self._grayscale = (width, height), grayscale
        self.observation_space = gym.spaces.Box(0, 255, (height, width, 1 if grayscale else 3), np.uint8)
        self._mask_path: tuple[str | int, ...] = ()
        for path, _ in walk(env.observation_space):
            if ACTION_MASK in (path[-1:] if legacy else path):
                self._mask_path = path[: path.index(ACTION_MASK) + 1]
                part: Any = reduce(getitem, self._mask_path, env.observation_space)  # type: ignore[arg-type]
                self.observation_space = gym.spaces.Dict({"pixels": self.observation_space, ACTION_MASK: part})
                break

    def observation(self, observation: Any) -> Any:
        # Averaging over areas keeps thin lines, which picking the nearest pixel would drop.
        picture = Image.fromarray(as_rgb_bytes(render(self.env))).resize(self._size, Image.Resampling.BOX)
        pixels = np.atleast_3d(np.array(picture.convert("L") if self._grayscale else picture))
        if not self._mask_path:
            return pixels
        return {"pixels": pixels, ACTION_MASK: reduce(getitem, self._mask_path, observation)}
