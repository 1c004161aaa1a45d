"""Workarounds for particular env libraries."""

import logging
import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

logger = logging.getLogger(__name__)


def quieten_mujoco(spec: EnvSpec) -> None:
    """Send MuJoCo's warnings to the log. It would otherwise write them to MUJOCO_LOG.TXT in the current folder."""
    if "gymnasium.envs.mujoco" in str(spec.entry_point) or "mujoco" in sys.modules:
        import mujoco

        if mujoco.get_mju_user_warning() is None:
            mujoco.set_mju_user_warning(_log_mujoco_warning)


def _log_mujoco_warning(message: str) -> None:
    # Deprecations are about Gymnasium's model files, which the user cannot change.
    logger.log(logging.DEBUG if "deprecat" in message.lower() else logging.WARNING, "MuJoCo: %s", message)


def render(env: gym.Env) -> Any:
    """Call `env.render()` in the env's own GL context. MuJoCo uses the newest, and renders black once it is closed."""
    viewer = getattr(getattr(env.unwrapped, "mujoco_renderer", None), "viewer", None)
    if hasattr(viewer, "make_context_current"):
        viewer.make_context_current()  # type: ignore[union-attr]
    return env.render()


def pre_reset_hook(env: gym.Env) -> Callable[[Any], None] | None:
    """For an env that carries state across resets, a function that clears it, given `env.unwrapped`."""
    for ancestor in type(env.unwrapped).__mro__:
        if ancestor.__module__ == "gymnasium.envs.box2d.bipedal_walker":
            return _renew_walker_world
        if ancestor.__module__ == "minatar.gym":
            return _clear_sticky_action
    return None


def _renew_walker_world(walker: Any) -> None:
    walker._destroy()
    walker.world = type(walker.world)()


def _clear_sticky_action(env: Any) -> None:
    env.game.last_action = 0
