"""Builds one Gymnasium env with its kwargs, time limit and wrappers."""

import dataclasses
import inspect
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlrun.envs.action_repeat import ActionRepeat, in_agent_steps
from rlrun.envs.lookup import spec_of
from rlrun.envs.masks import SOURCES, MaskInObservation, check_mask
from rlrun.envs.pixels import Pixels, cannot_draw, make_drawing_env
from rlrun.envs.random_streams import OwnRandomStreams, RandomStreams, streams_for_imports
from rlrun.envs.target import call_target
from rlrun.envs.workarounds import quieten_mujoco
from rlrun.errors import FAULTS, Refusal, explain, suggest
from rlrun.extras import missing_extra
from rlrun.importing import build_arguments, import_object, instantiate
from rlrun.seeding import derive_seed
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ActionSpec, ObservationSpec

_EXTRAS = ("box2d", "mujoco")
_NO_BOX2D = "\nBox2D has no build for Linux on Arm, nor for Python 3.14."
_STOCK_PACKAGES = ("gymnasium.", "ale_py.", "rlrun.")

logger = logging.getLogger(__name__)


def make_single(settings: EnvSettings, render_mode: str | None = None) -> gym.Env:
    """Make the one env that `env.id` or `env._target_` names."""
    return build_env(spec_of(settings), settings, render_mode)


def build_env(spec: EnvSpec, settings: EnvSettings, render_mode: str | None = None, *, index: int = 0) -> gym.Env:
    """Build copy number `index` of an env. A user's env gets its own state of the global random generators."""
    if is_stock(spec, settings):
        env = _observed_env(spec, settings, render_mode)
    else:
        import_code(spec, settings)
        streams = RandomStreams(derive_seed(settings.run_seed, "constructor", index))
        with streams:
            env = OwnRandomStreams(_observed_env(spec, settings, render_mode), streams)
    return gym.wrappers.HumanRendering(env) if render_mode == "human" and settings.pixel_size else env


def is_stock(spec: EnvSpec, settings: EnvSettings) -> bool:
    """Whether all of the env's code is Gymnasium's, ALE's or rlrun's, and so is known to follow Gymnasium's API."""
    origin = spec.entry_point if isinstance(spec.entry_point, str) else getattr(spec.entry_point, "__module__", "")
    has_own_parts = settings.wrappers or spec.additional_wrappers or "_target_" in repr(settings.kwargs)
    return origin.startswith(_STOCK_PACKAGES) and not (has_own_parts or settings.target)


def import_code(spec: EnvSpec, settings: EnvSettings) -> list[Any]:
    """Import and return the env's class or function, followed by those of its wrappers."""
    paths = [entry if isinstance(entry, str) else entry.get("_target_") for entry in settings.wrappers]
    with streams_for_imports():
        creator = _creator(spec, settings)
        return [creator, *(import_object(path, "env.wrappers") for path in paths if isinstance(path, str))]


def read_spaces(env: gym.Env, settings: EnvSettings) -> tuple[ObservationSpec, ActionSpec]:
    """Describe the env's observation and action spaces as the networks will see them, or refuse them."""
    actions = ActionSpec(env.action_space, legacy=settings.legacy_spaces)
    observations = ObservationSpec(
        env.observation_space,
        frame_stack=settings.frame_stack,
        hide=settings.hide,
        critic_only=settings.critic_only,
        channels=settings.channels,
        image_max=settings.image_max,
        legacy=settings.legacy_spaces,
    )
    check_mask(observations, actions)
    return observations, actions


def _observed_env(spec: EnvSpec, settings: EnvSettings, render_mode: str | None) -> gym.Env:
    if (size := settings.pixel_size) is None:
        return _wrapped_env(spec, settings, render_mode)

    def make(mode: str) -> gym.Env:
        return Pixels(_wrapped_env(spec, settings, mode), *size, settings.grayscale, legacy=settings.legacy_spaces)

    try:
        return make_drawing_env(make, "rgb_array")
    except FAULTS as error:
        if isinstance(error, Refusal) and "argument 'render_mode'" not in str(error):
            raise
        raise cannot_draw(settings, f"env.pixels={str(settings.plain()['pixels']).lower()}", error) from error


def _wrapped_env(spec: EnvSpec, settings: EnvSettings, render_mode: str | None) -> gym.Env:
    env = _time_limited_env(spec, settings, render_mode)
    with ExitStack() as unless_made:
        unless_made.callback(close_quietly, env, "The env")
        for wrapper in settings.wrappers:
            env = instantiate(wrapper, "env.wrappers", env)
            if not isinstance(env, gym.Env):
                raise Refusal(f"env.wrappers: {wrapper} gave a {type(env).__name__}, not a Gymnasium env.")
        for name in ("observation_space", "action_space"):
            if not isinstance(space := getattr(env, name, None), gym.Space):
                raise Refusal(f"{settings.named_by} must set self.{name} to a gymnasium.Space, and has {space!r:.100}.")
        if settings.action_repeat > 1:
            env = ActionRepeat(env, settings.action_repeat)
        if settings.action_mask in SOURCES:
            env = MaskInObservation(env, settings.action_mask)
        unless_made.pop_all()
    return env


def _time_limited_env(spec: EnvSpec, settings: EnvSettings, render_mode: str | None) -> gym.Env:
    creator, limit = _creator(spec, settings), settings.max_episode_steps
    kwargs = build_arguments(settings.kwargs, "env.kwargs", creator)
    if render_mode:
        kwargs["render_mode"] = render_mode
    try:
        quieten_mujoco(spec)
        if settings.target:
            return _replace_time_limit(call_target(creator, kwargs, settings), limit)
        if limit:
            kwargs["max_episode_steps"] = limit
        # rlrun checks observations itself and always resets first, so these two wrappers would only cost time.
        return gym.make(dataclasses.replace(spec, order_enforce=False, disable_env_checker=True), **kwargs)
    except FAULTS as error:
        if isinstance(error, Refusal) and settings.target:
            raise
        raise Refusal(why_not_made(spec, settings, error)) from error


def _replace_time_limit(env: gym.Env, limit: int | None) -> gym.Env:
    """A target's env may come with a `TimeLimit` already, which would cut episodes short of a longer limit."""
    if not limit:
        return env
    for wrapper in _time_limits(env):
        wrapper._max_episode_steps = sys.maxsize
    return gym.wrappers.TimeLimit(env, limit)


def _creator(spec: EnvSpec, settings: EnvSettings) -> Any:
    try:
        return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    except FAULTS as error:
        raise Refusal(why_not_made(spec, settings, error)) from error


def close_quietly(env: gym.Env | gym.vector.VectorEnv, name: str) -> None:
    """Close an env and only log an error, which must not hide an earlier failure or spoil a finished run."""
    try:
        env.close()
    except FAULTS as error:
        logger.warning("%s failed as it was closed: %s", name, explain(error))


def wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    """Yield the wrappers around an env, outermost first."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def time_limit(env: gym.Env) -> int | None:
    """The shortest limit of any `TimeLimit` wrapper, in agent steps, or None if there is none."""
    limit = min((wrapper._max_episode_steps for wrapper in _time_limits(env)), default=None)
    repeat = next((wrapper.times for wrapper in wrappers_of(env) if isinstance(wrapper, ActionRepeat)), 1)
    return in_agent_steps(limit, repeat)


def _time_limits(env: gym.Env) -> list[gym.wrappers.TimeLimit]:
    return [wrapper for wrapper in wrappers_of(env) if isinstance(wrapper, gym.wrappers.TimeLimit)]


def why_not_made(spec: EnvSpec, settings: EnvSettings, error: BaseException) -> str:
    """The text of the refusal for an env whose import or constructor raised `error`."""
    if isinstance(error, ImportError | gym.error.DependencyNotInstalled):
        for extra in _EXTRAS:
            is_missing = isinstance(error, gym.error.DependencyNotInstalled) and extra in str(error).lower()
            if f"gymnasium.envs.{extra}" in str(spec.entry_point) or is_missing:
                return str(missing_extra(extra, settings.named_by)) + _NO_BOX2D * (extra == "box2d")
    if isinstance(error, TypeError):
        for key, value in settings.kwargs.items():
            if f"unexpected keyword argument '{key}'" in str(error) and key not in (known := _argument_names(spec)):
                way_out = suggest(key, known) if known else "Remove it."
                return f"env.kwargs.{key}={value}: {settings.label} takes no such argument. {way_out}"
    given = f" with env.kwargs={settings.kwargs}" if settings.kwargs else ""
    return f"{settings.named_by} could not be made{given}: {explain(error)}"


def _argument_names(spec: EnvSpec) -> list[str]:
    creator = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    assert creator is not None
    parameters = inspect.signature(creator).parameters.values()
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
