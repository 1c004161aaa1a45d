"""The `tensor` backend: finds the `TensorEnv` that the settings name, and makes a batch or a single env of it."""

import inspect
import logging
import math
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.base import Envs
from rlrun.envs.building import build_env, import_code
from rlrun.envs.checkup.advice import early_advice
from rlrun.envs.checkup.random_play import Budget, RandomPlayer
from rlrun.envs.kinds import require_kind
from rlrun.envs.local import LocalEnvs
from rlrun.envs.lookup import spec_of
from rlrun.envs.random_streams import RandomStreams
from rlrun.errors import FAULTS, Refusal, RunFailure, explain, suggest
from rlrun.importing import build_arguments
from rlrun.seeding import derive_seed
from rlrun.settings.env import EnvSettings
from rlrun.tensor_envs.base import TensorEnv
from rlrun.tensor_envs.batch import TensorEnvs
from rlrun.tensor_envs.classic import TWINS
from rlrun.tensor_envs.single import SingleEnv

# The keys that cannot act on a tensor env: the values that are no request, and why no other will do.
_REFUSED: dict[str, tuple[tuple[Any, ...], str]] = {
    "wrappers": (([],), "a wrapper needs a Gymnasium env. Subclass the TensorEnv instead"),
    "workers": ((0,), "all copies are stepped at once, in this process"),
    "pixels": ((False,), "drawing is never compiled. Have `observe` return an image instead"),
    "grayscale": ((False,), "it belongs to env.pixels"),
    "life_loss": ((False,), "a tensor env has no lives"),
    "action_mask": (("auto", "none"), "its mask is the entry action_mask of a Dict observation"),
    "copies": (("auto", "independent"), "its copies are always independent"),
}
_FIRST_STEPS = Budget(episodes=2, cap=100, seconds=math.inf)

logger = logging.getLogger(__name__)


def make_batch(settings: EnvSettings, num_envs: int, *, threads: int, restorable: bool, watched: bool) -> Envs:
    """Tensor envs to train on. Evaluation plays Gymnasium envs, whose episodes each depend on one seed alone."""
    if not restorable:
        spec, as_gymnasium = _gymnasium_form(settings)
        return LocalEnvs(spec, as_gymnasium, range(num_envs), restorable=False)
    env, limit = _make(settings)
    try:
        envs = TensorEnvs(env, settings, num_envs, limit)
    except RunFailure as failure:
        raise Refusal(str(failure)) from failure
    if watched and not _twin_of(spec_of(settings)):
        _warn_of_first_steps(settings, envs)
    return envs


def make_single(settings: EnvSettings, render_mode: str | None = None) -> gym.Env:
    """Gymnasium's own env where the tensor env is its twin, and else one copy of the tensor env."""
    return build_env(*_gymnasium_form(settings), render_mode)


def _warn_of_first_steps(settings: EnvSettings, envs: Envs) -> None:
    """A compiled step cannot be watched, so a copy of the env takes a few random actions before the run."""
    player = RandomPlayer(make_single(settings), envs.observation_spec, envs.action_spec, settings.run_seed)
    if not (play := player.play(_FIRST_STEPS)).fault:  # The run meets the same fault, and reports it.
        for text in early_advice(play, settings, envs):
            logger.warning("Warning: env=%s: %s", settings.label, text)


def _gymnasium_form(settings: EnvSettings) -> tuple[EnvSpec, EnvSettings]:
    env, limit = _make(settings)
    settings = settings.model_copy(update={"backend": "gymnasium"})
    if _twin_of(spec := spec_of(settings)):
        return spec, settings
    spec = EnvSpec("Tensor", SingleEnv, max_episode_steps=limit, kwargs={"get_env": lambda: env})  # type: ignore[arg-type]
    return spec, settings.model_copy(update={"id": settings.label, "target": None, "kwargs": {}})


def _twin_of(spec: EnvSpec) -> type[TensorEnv] | None:
    return TWINS.get(spec.entry_point) if isinstance(spec.entry_point, str) and not spec.additional_wrappers else None


def _make(settings: EnvSettings) -> tuple[TensorEnv, int | None]:
    """The env, and its time limit."""
    spec = spec_of(settings)
    _refuse_keys(settings)
    creator = _creator(spec, settings)
    kwargs = spec.kwargs | build_arguments(settings.kwargs, "env.kwargs", creator)
    try:
        # The same streams for each copy, so that a maze which the constructor samples is also the evaluation's.
        with RandomStreams(derive_seed(settings.run_seed, "constructor", 0)):
            env = creator(**kwargs)
    except FAULTS as error:
        raise Refusal(_why_not_made(creator, settings, error)) from error
    require_kind(env, "tensor", settings)
    for name in ("observation_space", "action_space"):
        if not isinstance(space := getattr(env, name, None), gym.Space):
            raise Refusal(f"{settings.named_by} must set self.{name} to a gymnasium.Space, and has {space!r:.100}.")
    own_limit = spec.max_episode_steps if _twin_of(spec) else spec.max_episode_steps or env.max_episode_steps
    return env, settings.max_episode_steps or own_limit


def _creator(spec: EnvSpec, settings: EnvSettings) -> Any:
    if twin := _twin_of(spec):
        return twin
    is_own = spec.entry_point and not str(spec.entry_point).startswith("gymnasium.") and not spec.additional_wrappers
    creator = import_code(spec, settings)[0] if is_own else None
    if settings.target or (creator and not (isinstance(creator, type) and issubclass(creator, gym.Env))):
        return creator
    shipped = ", ".join(name for name, known in gym.registry.items() if _twin_of(known))
    raise Refusal(
        f"env.backend=tensor: {settings.named_by} has no tensor form. These have one: {shipped}. "
        "Drop env.backend, or write an rlrun.TensorEnv and name it with env._target_."
    )


def _refuse_keys(settings: EnvSettings) -> None:
    for key, (allowed, reason) in _REFUSED.items():
        if (value := getattr(settings, key)) not in allowed:
            given = f"env.{key}={str(value).lower() if isinstance(value, bool) else value}"
            raise Refusal(f"{given} does not apply to a tensor env (env.backend=tensor): {reason}. Drop it.")


def _why_not_made(creator: Any, settings: EnvSettings, error: BaseException) -> str:
    for key, value in settings.kwargs.items():
        unknown = f"unexpected keyword argument '{key}'" in str(error) or "takes no arguments" in str(error)
        if isinstance(error, TypeError) and unknown and key not in (known := inspect.signature(creator).parameters):
            way_out = suggest(key, known) if known else "Remove it."
            return f"env.kwargs.{key}={value}: {settings.label} takes no such argument. {way_out}"
    given = f" with env.kwargs={settings.kwargs}" if settings.kwargs else ""
    return f"{settings.named_by} could not be made{given}: {explain(error)}"
