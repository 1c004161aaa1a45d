"""Tells whose code is running, and which functions written in C have no effect but their result."""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import torch

from rlrun.system.own_code import is_installed

_TRUSTED_PACKAGES = {"rlrun", "torch", "pydantic", "typing_extensions"}
_PURE_PACKAGES = {
    *("torch", "numpy", "scipy", "builtins", "math", "cmath", "operator", "itertools", "functools", "collections"),
    *("abc", "bisect", "contextvars", "heapq", "pydantic_core", "re", "sre", "string", "struct", "sys", "typing"),
    *("warnings", "weakref"),
}
_IMPURE_BUILTINS = {"print", "input", "open", "breakpoint", "eval", "exec", "globals", "breakpointhook"}
_SEEDING = {"manual_seed", "seed", "set_state"}


def package_of(namespace: Mapping[str, Any]) -> str:
    """The top-level package of the module with these globals."""
    return str(namespace.get("__name__")).partition(".")[0]


def is_foreign(namespace: Mapping[str, Any]) -> bool:
    """Whether a function with these globals is a user's, or from a library that only a user's code would call."""
    package = package_of(namespace)
    if package in sys.stdlib_module_names:  # A user's trace.py hides Python's, and a mock runs what a user gave it.
        return package == "unittest" or ("__file__" in namespace and not is_installed(namespace["__file__"]))
    # Generated functions, such as a NamedTuple's constructor, are in no module.
    return package not in _TRUSTED_PACKAGES and not package.startswith("namedtuple_")


def is_pure(function: Any) -> bool:
    """Whether a function written in C depends only on its arguments, and changes nothing but them."""
    owner, name = function.__self__, function.__name__
    if isinstance(owner, torch.Generator):
        return name not in _SEEDING
    module = function.__module__
    if module is None and owner is not None:
        if isinstance(owner, ModuleType):
            module = owner.__name__
        else:
            classes = (*type(owner).__mro__, *(owner.__mro__ if isinstance(owner, type) else ()))
            module = next((kind.__module__ for kind in reversed(classes) if name in vars(kind)), None)
    if module in ("builtins", "sys") and name in _IMPURE_BUILTINS:
        return False
    return module is None or module.partition(".")[0].lstrip("_") in _PURE_PACKAGES
