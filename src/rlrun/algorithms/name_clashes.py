"""Keeps a subclass working that has a helper of its own under a name that has since become a hook."""

import inspect
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

_NEWER_HOOKS = (
    "make_policy",
    "make_critic",
    "td_target",
    "actor_loss",
    "critic_loss",
    "imitation_loss",
    "transform_rewards",
)

log = logging.getLogger(__name__)


def built_in_base(kind: type) -> type:
    """The first of rlrun's classes that `kind` is or inherits from."""
    return next(base for base in kind.__mro__ if base.__module__.startswith("rlrun."))


def keep_helpers_apart(algorithm: object) -> None:
    """Where a method cannot take its hook's arguments, warn, and send the calls that have them to the built-in hook."""
    kind = type(algorithm)
    built_in = built_in_base(kind)
    for name in _NEWER_HOOKS:
        if not (hasattr(built_in, name) and callable(helper := getattr(algorithm, name))):
            continue
        hook = partial(getattr(built_in, name), algorithm)
        arguments = list(inspect.signature(hook).parameters)
        if not _takes(helper, *arguments):
            log.warning(
                f"{kind.__name__}.{name} does not take ({', '.join(['self', *arguments])}), so it does not replace "
                f"the {name} of {built_in.__name__}. Give it those arguments, or another name if it is a helper."
            )
            setattr(algorithm, name, partial(_call_either, helper, hook))


def _takes(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _call_either(helper: Callable[..., Any], hook: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return (helper if _takes(helper, *args, **kwargs) else hook)(*args, **kwargs)
