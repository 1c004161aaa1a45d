"""Makes the env that `env._target_` returns.

`gymnasium.make` is not used, because it would keep arguments such as `id` and `max_episode_steps` for itself.
"""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from rlrun.envs.kinds import require_kind
from rlrun.settings.env import EnvSettings


def call_target(target: Callable[..., Any], kwargs: dict[str, Any], settings: EnvSettings) -> gym.Env:
    """Call `target(**kwargs)`. If a window is asked of an env that only returns pictures, they are shown in one."""
    if (mode := kwargs.get("render_mode")) in ("rgb_array", "human") and not _takes_render_mode(target):
        # It may choose the mode itself, as `lambda: gym.make(..., render_mode="rgb_array")` does.
        env = _checked(target(**{name: kwargs[name] for name in kwargs if name != "render_mode"}), settings)
        if env.render_mode in (mode, "rgb_array"):
            return env if env.render_mode == mode else gym.wrappers.HumanRendering(env)
        env.close()
    if mode != "human":
        return _checked(target(**kwargs), settings)
    if not _only_returns_pictures(target):  # A class says so up front; a function's env says so once it is made.
        if not _only_returns_pictures(env := _checked(target(**kwargs), settings)):
            return env
        env.close()
    return gym.wrappers.HumanRendering(_checked(target(**kwargs | {"render_mode": "rgb_array"}), settings))


def _takes_render_mode(target: Callable[..., Any]) -> bool:
    try:
        inspect.signature(target).bind_partial(render_mode=None)
    except (TypeError, ValueError) as error:
        return "render_mode" not in str(error)  # Some compiled functions have no signature.
    return True


def _only_returns_pictures(env_or_class: Any) -> bool:
    metadata = getattr(env_or_class, "metadata", None)
    modes = metadata.get("render_modes", ()) if isinstance(metadata, dict) else ()
    return "rgb_array" in modes and "human" not in modes


def _checked(made: Any, settings: EnvSettings) -> gym.Env:
    require_kind(made, "gymnasium", settings)
    return made
