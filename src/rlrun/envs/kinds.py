"""Finds the backend of an env that only one can step, so that `env.backend` need not be set for it."""

import inspect
from contextlib import suppress
from typing import Any

from rlrun.envs.lookup import spec_of
from rlrun.errors import FAULTS, Refusal
from rlrun.settings.env import EnvSettings
from rlrun.settings.teams import TeamSettings

# By the package and the name of a base class, which need not be imported to be recognised.
_BACKEND_OF_BASE = {
    ("gymnasium", "Env"): "gymnasium",
    ("gymnasium", "VectorEnv"): "vector",
    ("rlrun", "TensorEnv"): "tensor",
}
_CLASSES = {"gymnasium": "gymnasium.Env", "vector": "gymnasium.vector.VectorEnv", "tensor": "rlrun.TensorEnv"}

# By `env._target_`, the function that it named and the backend of what that returned. Many are named `<lambda>`.
_last_returned: dict[str, tuple[Any, str]] = {}


class OtherBackend(Refusal):
    """`env._target_` returned another backend's env. That is now known, so a second try to make it will find it."""


def backend_name(settings: EnvSettings) -> str:
    """The value of `env.backend`, or in place of its default the only backend that can step this env."""
    if isinstance(settings, TeamSettings):
        return "pettingzoo"
    if settings.backend != "gymnasium":
        return settings.backend
    spec = spec_of(settings)
    if not settings.target:
        return "gymnasium" if spec.entry_point else "vector"
    target = spec.entry_point
    if isinstance(target, type) and (name := _backend_of(target)):
        return name
    called, backend = _last_returned.get(settings.target, (None, ""))
    return backend if called == target else "vector" if takes_num_envs(target) else "gymnasium"


def takes_num_envs(function: Any) -> bool:
    """Whether a function or class has an argument named `num_envs`."""
    try:
        return "num_envs" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        return False


def require_kind(made: Any, backend: str, settings: EnvSettings) -> None:
    """Close what a user's code has made and raise a `Refusal`, unless it is an env of this backend."""
    if (found := _backend_of(type(made))) == backend:
        return
    with suppress(*FAULTS):
        made.close()
    if any(base.__module__.startswith("pettingzoo.") for base in type(made).__mro__):
        raise Refusal(f"{settings.named_by} returned a PettingZoo env. Add env=pettingzoo.")
    if found is None:
        kind = "None" if made is None else f"a {type(made).__module__}.{type(made).__name__}"
        *others, last = _CLASSES.values()
        raise Refusal(
            f"{settings.named_by} returned {kind}. It must return an instance of {', '.join(others)} or {last}."
        )
    returned = f"{settings.named_by} returned a {_CLASSES[found]}"
    if settings.backend != "gymnasium" or not settings.target:
        raise Refusal(f"{returned}, which env.backend={backend} cannot step. Set env.backend={found}.")
    _last_returned[settings.target] = spec_of(settings).entry_point, found
    raise OtherBackend(f"{returned}. Set env.backend={found}.")


def _backend_of(kind: type) -> str | None:
    bases = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_BACKEND_OF_BASE[base] for base in bases if base in _BACKEND_OF_BASE), None)
