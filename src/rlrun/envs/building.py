"""One Gymnasium env with its kwargs, time limit and wrappers."""

import dataclasses
import inspect
import warnings
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlrun.envs.pixels import Pixels, allow_drawing_without_display, cannot_draw
from rlrun.envs.quirks import quieten_mujoco
from rlrun.errors import Refusal, suggest
from rlrun.extras import missing_extra
from rlrun.importing import instantiate
from rlrun.settings.env import EnvSettings

_EXTRAS = ("box2d", "mujoco")


def build_env(spec: EnvSpec, settings: EnvSettings, render_mode: str | None = None) -> gym.Env:
    if settings.pixel_size is None:
        return _wrapped_env(spec, settings, render_mode)
    allow_drawing_without_display()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*render")  # What does not work is refused here.
            env = Pixels(_wrapped_env(spec, settings, "rgb_array"), *settings.pixel_size, settings.grayscale)
        env.reset(seed=0)
    except Exception as error:
        if isinstance(error, Refusal) and "argument 'render_mode'" not in str(error):
            raise
        raise cannot_draw(settings, f"env.pixels={str(settings.plain()['pixels']).lower()}", error) from error
    return gym.wrappers.HumanRendering(env) if render_mode == "human" else env


def _wrapped_env(spec: EnvSpec, settings: EnvSettings, render_mode: str | None) -> gym.Env:
    kwargs: dict[str, Any] = settings.kwargs | ({"render_mode": render_mode} if render_mode else {})
    if settings.max_episode_steps:
        kwargs["max_episode_steps"] = settings.max_episode_steps
    # rlrun checks observations itself and always resets first, so these two wrappers would only cost time.
    lean = dataclasses.replace(spec, order_enforce=False, disable_env_checker=True)
    try:
        quieten_mujoco(spec)
        env = gym.make(lean, **kwargs)
    except Exception as error:
        raise Refusal(_why_not_made(spec, settings, error)) from error
    for wrapper in settings.wrappers:
        env = instantiate(wrapper, "env.wrappers", env)
        if not isinstance(env, gym.Env):
            raise Refusal(f"env.wrappers: {wrapper} gave a {type(env).__name__}, not a Gymnasium env.")
    return env


def time_limit(env: gym.Env) -> int | None:
    """The tightest limit of any `TimeLimit` among the wrappers."""
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)


def _why_not_made(spec: EnvSpec, settings: EnvSettings, error: Exception) -> str:
    if isinstance(error, ImportError | gym.error.DependencyNotInstalled):
        for extra in _EXTRAS:
            if f"gymnasium.envs.{extra}" in str(spec.entry_point) or extra in str(error).lower():
                return str(missing_extra(extra, f"env.id={settings.id}"))
    if isinstance(error, TypeError):
        for key, value in settings.kwargs.items():
            if f"unexpected keyword argument '{key}'" in str(error):
                known = _argument_names(spec)
                way_out = suggest(key, known) if known else "Remove it."
                return f"env.kwargs.{key}={value}: {settings.id} takes no such argument. {way_out}"
    given = f" with env.kwargs={settings.kwargs}" if settings.kwargs else ""
    return f"env.id={settings.id} could not be made{given}. {type(error).__name__}: {error}"


def _argument_names(spec: EnvSpec) -> list[str]:
    creator = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    assert creator is not None
    parameters = inspect.signature(creator).parameters.values()
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
