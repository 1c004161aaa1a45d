"""Makes the `VectorEnv` that the settings name, with its kwargs, time limit and wrappers, or refuses them."""

import dataclasses
import inspect
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from rlrun.envs.building import close_quietly, import_code, time_limit, why_not_made, wrappers_of
from rlrun.envs.kinds import require_kind
from rlrun.envs.lookup import spec_of
from rlrun.envs.masks import SOURCES
from rlrun.envs.vector.driver import Driver
from rlrun.envs.vector.opengl import load_opengl
from rlrun.envs.workarounds import quieten_mujoco
from rlrun.errors import FAULTS, Refusal
from rlrun.extras import require_extra
from rlrun.importing import build_arguments, instantiate
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK

_NEEDS_MASK = 'needs to reset single envs, with reset(options={"reset_mask": ...}), and this vector env'
_DECLARE_MASK = 'If it can, set metadata["reset_mask"] = True, and use no vector wrappers.'


class Made(NamedTuple):
    """A vector env, and the longest episode in its own steps."""

    driver: Driver
    limit: int | None
    enforces_limit: bool  # If not, rlrun has to truncate the episodes.


def vector_spec(settings: EnvSettings, threads: int = 1) -> EnvSpec:
    """A spec whose entry point makes the vector env. Refuses the keys that cannot act on one."""
    _refuse_keys(settings)
    if settings.backend == "envpool":
        require_extra("envpool", "env.backend=envpool")
        load_opengl()
        from rlrun.envs.vector.pool import pool_spec

        return pool_spec(settings, threads)
    spec = spec_of(settings)
    if settings.target:
        return spec
    if spec.vector_entry_point is None or spec.additional_wrappers:
        raise Refusal(
            f"env.backend=vector: {settings.id} has no vector entry point of its own. Drop env.backend to step its "
            "copies one by one, or try env.backend=envpool."
        )
    return dataclasses.replace(spec, entry_point=spec.vector_entry_point)  # type: ignore[arg-type]


def make_vector_env(spec: EnvSpec, settings: EnvSettings, num_envs: int, render_mode: str | None = None) -> Made:
    """Call the entry point of `vector_spec`, and wrap what it returns."""
    creator = import_code(spec, settings)[0]
    kwargs = spec.kwargs | build_arguments(settings.kwargs, "env.kwargs", creator) | {"num_envs": num_envs}
    if render_mode:
        kwargs["render_mode"] = render_mode
    limit = settings.max_episode_steps or kwargs.get("max_episode_steps") or spec.max_episode_steps
    if limit and _takes_limit(creator, by_name=bool(settings.target)):
        kwargs["max_episode_steps"] = limit
    try:
        quieten_mujoco(spec)
        env = creator(**kwargs)
    except Refusal:
        raise
    except FAULTS as error:
        if isinstance(error, TypeError) and "unexpected keyword argument 'num_envs'" in str(error):
            raise Refusal(f"{settings.named_by} must take the argument num_envs, and make that many envs.") from None
        raise Refusal(why_not_made(spec, settings, error)) from error
    require_kind(env, "vector", settings)
    with ExitStack() as unless_made:
        unless_made.callback(close_quietly, env, "The vector env")
        driver = Driver(_checked(_wrapped(env, settings), settings, num_envs), settings.named_by)
        is_given = limit is None or kwargs.get("max_episode_steps") == limit
        made = Made(driver, limit or _own_limit(env), is_given or limit == _own_limit(env))
        _refuse_what_needs_a_mask(made, settings)
        unless_made.pop_all()
    return made


def inner_wrappers(env: VectorEnv) -> Iterator[type]:
    """The classes of a vector env's wrappers, and of those around its single envs if it has such."""
    while isinstance(env, VectorWrapper):
        yield type(env)
        env = env.env
    if isinstance(env, SyncVectorEnv):
        yield from map(type, wrappers_of(env.envs[0]))


def _refuse_keys(settings: EnvSettings) -> None:
    if "num_envs" in settings.kwargs:
        raise Refusal(f"env.kwargs.num_envs={settings.kwargs['num_envs']} is set by rlrun. Use env.num_envs instead.")
    way_outs = {
        "workers": "It steps its copies in its own way: EnvPool uses the run's threads.",
        "worker_timeout": "It has no workers.",
        "pixels": "Have it observe images itself: on EnvPool's MuJoCo tasks, set env.kwargs.from_pixels=true.",
    }
    defaults = {"workers": 0, "pixels": False, "worker_timeout": EnvSettings.model_fields["worker_timeout"].default}
    for key, way_out in way_outs.items():
        if getattr(settings, key) != defaults[key]:
            value = str(settings.plain()[key]).lower()
            raise Refusal(f"env.{key}={value} does not apply to a vector env. Drop it. {way_out}")
    if settings.action_mask in SOURCES:
        raise Refusal(
            f"env.action_mask={settings.action_mask} does not apply to a vector env. Drop it, and have the env give "
            f"a Dict observation with the mask under the key {ACTION_MASK}."
        )


def _takes_limit(creator: Any, *, by_name: bool) -> bool:
    """A registered entry point may take it among its `**kwargs`, as it does from `gymnasium.make_vec`."""
    try:
        parameters = inspect.signature(creator).parameters
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        return not by_name
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    return "max_episode_steps" in parameters or (takes_any and not by_name)


def _wrapped(env: VectorEnv, settings: EnvSettings) -> VectorEnv:
    for wrapper in settings.wrappers:
        way_out = "A vector env takes vector wrappers, such as those in gymnasium.wrappers.vector."
        try:
            env = instantiate(wrapper, "env.wrappers", env)
        except Refusal as refusal:
            raise Refusal(f"{refusal}\n{way_out}") from refusal
        if not isinstance(env, VectorEnv):
            raise Refusal(f"env.wrappers: {wrapper} gave a {type(env).__name__}, not a VectorEnv. {way_out}")
    return env


def _checked(env: VectorEnv, settings: EnvSettings, num_envs: int) -> VectorEnv:
    for name in ("single_observation_space", "single_action_space"):
        if not isinstance(space := getattr(env, name, None), gym.Space):
            raise Refusal(f"{settings.named_by} must set self.{name} to a gymnasium.Space, and has {space!r:.100}.")
    if (count := getattr(env, "num_envs", None)) != num_envs:
        raise Refusal(
            f"{settings.named_by} was given num_envs={num_envs}, and its self.num_envs is {count}. It must make as "
            "many envs as it is asked for: env.num_envs for training, and 1 for evaluation."
        )
    return env


def _own_limit(env: VectorEnv) -> int | None:
    inner = env.unwrapped
    if isinstance(inner, SyncVectorEnv):
        return time_limit(inner.envs[0])
    if isinstance(inner, AsyncVectorEnv):
        return getattr(inner.get_attr("spec")[0], "max_episode_steps", None)
    limit = getattr(inner, "max_episode_steps", None)
    return limit if isinstance(limit, int) and limit > 0 else None


def _refuse_what_needs_a_mask(made: Made, settings: EnvSettings) -> None:
    can_reset, own = made.driver.resets_by_mask, _own_limit(made.driver.env)
    if settings.action_repeat > 1 and not can_reset:
        raise Refusal(f"env.action_repeat={settings.action_repeat} {_NEEDS_MASK} is not known to. {_DECLARE_MASK}")
    if made.enforces_limit:
        return
    asked, way_out = f"env.max_episode_steps={made.limit}", "Give it an argument max_episode_steps, which rlrun sets."
    if not can_reset:
        raise Refusal(f"{asked} {_NEEDS_MASK} is not known to. {way_out}")
    if own and made.limit and own < made.limit:
        raise Refusal(f"{asked}: {settings.named_by} ends its episodes after {own} steps by itself. {way_out}")
