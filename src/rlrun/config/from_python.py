"""Turns a config that is given in Python into overrides: a list of them, a flat or nested dict, or a `DictConfig`."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun import passed
from rlrun.config import registry
from rlrun.config.assignments import Alternatives, Assignment
from rlrun.config.library import GROUPS, Library
from rlrun.config.module_options import extended_option
from rlrun.config.overrides import key_of, parse_override
from rlrun.config.trees import written
from rlrun.config.yaml_files import MAX_DEPTH
from rlrun.errors import Refusal
from rlrun.settings.base import plain_value

Config = Mapping[str, Any] | DictConfig | Sequence[str]

_SCALARS = (str, bool, int, float, type(None))
_LISTS_OF_CODE = ("callbacks", "env.wrappers")
_WITH_OWN_CLASSES = ("algo", "env", "model", "replay")
_LARGEST_ARRAY_SAVED = 256  # numbers


def as_overrides(config: Config | None, library: Library, *, env: Any = None, callbacks: Any = None) -> list[str]:
    """The overrides that `config` stands for, then those for `env` and `callbacks`. Objects join the current scope."""
    overrides = list(_overrides_in(config, library))
    if env is not None:
        overrides.append(_assign("env", env))
    if callbacks is not None:
        overrides.append(_with_more_callbacks(overrides, callbacks))
    return overrides


def as_axes(over: Mapping[str, Any] | DictConfig, library: Library, most: int) -> list[str]:
    """A sweep's overrides, one for each key of `over`. No more than `most` + 1 values are read of any."""
    if not isinstance(over, Mapping):
        raise Refusal(f'over={over!r:.100} must be a dict of lists, such as {{"seed": [1, 2, 3]}}.')
    axes: list[str] = []
    for key, values in _flattened(_resolved(over), library):
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise Refusal(f"over: {key} needs a list of values, and has {values!r:.100}. Put one value in the config.")
        assignments = [_assign(key, value) for _, value in zip(range(most + 1), values, strict=False)]
        if not assignments:
            raise Refusal(f"over: {key} has no values.")
        axes.append(Alternatives.of(key, assignments) if assignments[1:] else assignments[0])
    return axes


def _overrides_in(config: Config | None, library: Library) -> Iterator[str]:
    if isinstance(config, str):
        raise Refusal(f"Overrides are a list, such as {config.split()}, not one string.")
    if isinstance(config, Mapping):
        flat = dict(_flattened(_resolved(config), library))
        yield from (_assign(key, value) for key, value in (_implied_algo(flat, library) | flat).items())
        return
    if config is not None and not isinstance(config, Iterable):
        raise Refusal(f"A config is a dict or a list of overrides, and not {config!r:.100}.")
    for text in () if config is None else config:
        if not isinstance(text, str):
            raise Refusal(f"The override {text!r:.100} is not a key=value string. To pass objects, use a dict.")
        yield text


def _implied_algo(flat: Mapping[str, Any], library: Library) -> dict[str, str]:
    """A class as `algo._target_` brings the option that it subclasses, unless that is chosen in another way."""
    kind = flat.get("algo._target_")
    if not isinstance(kind, type) or flat.get("experiment") or passed.current().saved is not None:
        return {}
    usual = registry.algorithms().get(str(library.select("config", {}, skip_missing=True).choices["algo"]))
    with suppress(Refusal):  # It may extend none.
        option = extended_option(kind, kind.__name__)
        return {"algo": option} if usual and usual.target != registry.entry("algo", option).target else {}
    return {}


def _with_more_callbacks(overrides: Sequence[str], more: Any) -> Assignment:
    """The override that adds to the list of callbacks that `overrides` give."""
    lists = [parse_override(text).value() for text in overrides if key_of(text) == "callbacks"]
    earlier = lists[-1] if lists and isinstance(lists[-1], list) else []
    entries = more if isinstance(more, Iterable) and not isinstance(more, str | Mapping) else [more]
    added = [_plain(f"callbacks.{index}", entry) for index, entry in enumerate(entries, len(earlier))]
    assignment = Assignment.of("callbacks", added)
    assignment.value = [*earlier, *assignment.value]
    return assignment


def _assign(key: str, value: Any) -> Assignment:
    bare = key.lstrip("+~")
    if bare in _WITH_OWN_CLASSES and callable(value):
        return _assign_class(bare, value)
    value = _plain(bare, value)
    if bare in GROUPS and not isinstance(value, str):
        kinds = "an option's name" + (", or a class" if bare in _WITH_OWN_CLASSES else "")
        raise Refusal(f"{key}={written(value):.100} must be {kinds}. See `rlrun list {bare}`.")
    return Assignment.of(key, value)


def _assign_class(group: str, target: Any) -> Assignment:
    """A class for a group is its `_target_`. A new run's algorithm is an option too, so that it inherits the keys."""
    scope = passed.current()
    name = scope.add(target, f"{group}._target_")
    if options := registry.options_built_by(group, name):
        if options[1:]:
            raise Refusal(f"{group}={name} is the class of {' and '.join(options)}. Give the option's name instead.")
        return Assignment.of(group, options[0])
    is_an_option = group == "algo" and scope.saved is None
    return Assignment.of(group if is_an_option else f"{group}._target_", name, shown_as=group)


def _resolved(config: Any) -> Any:
    """An OmegaConf container as dicts and lists, with its own references filled in."""
    try:
        is_omegaconf = OmegaConf.is_config(config)
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True) if is_omegaconf else config
    except OmegaConfBaseException as error:
        raise Refusal(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None


def _flattened(config: Mapping[str, Any], library: Library) -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted key. A section's `name` chooses the option, as in {"algo": {"name": "dqn"}}."""
    flat: dict[str, Any] = {}
    for key, value in _entries(config):
        if key in flat:
            raise Refusal(f"{key} is set twice. Delete one of the two.")
        flat[key] = value
    for key, value in flat.items():
        group = key.removesuffix(".name")
        if group == key or group not in GROUPS or group in flat:
            yield "++" * (key == "algo.extends") + key, value
        elif flat.get(f"{group}.game") and value not in library.options(group):  # It is named after its game.
            yield group, "atari"
        elif isinstance(value, str) and (extended := flat.get(f"{group}.extends")):  # an option of the user's
            yield from [(group, extended), (key, value)]
        else:
            yield group, value


def _entries(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if not isinstance(name, str) or "=" in name:
            raise Refusal(f"{prefix}{name!r:.100} is not a valid key. Keys are strings, such as algo.gamma.")
        bare = name.lstrip("+")
        path, value = prefix + bare, _resolved(value)
        is_section = path.count(".") < (2 if path.startswith("hydra.") else 1) and path != "callbacks"
        if isinstance(value, Mapping) and is_section and name == bare:
            yield from _entries(value, f"{path}.")
        else:
            yield name.removesuffix(bare) + path, value


def _plain(key: str, value: Any) -> Any:
    """A value in the types that a config holds."""
    value = _resolved(value)
    if key.count(".") >= MAX_DEPTH:
        raise Refusal(f"{key[:100]}: a config may be nested {MAX_DEPTH} levels deep at most.")
    if _is_numpy(value, "generic"):
        value = value.item()
    if type(value) in _SCALARS:
        return value
    if type(value) is dict or (isinstance(value, Mapping) and not _is_argument(key)):
        keys = [each.item() if _is_numpy(each, "generic") else each for each in value]
        if all(type(each) in _SCALARS for each in keys):
            return {each: _plain(f"{key}.{each}", inner) for each, inner in zip(keys, value.values(), strict=True)}
    elif type(value) is list or (isinstance(value, Sequence) and not isinstance(value, str) and not _is_argument(key)):
        return [_plain(f"{key}.{index}", item) for index, item in enumerate(value)]
    parent, _, name = key.rpartition(".")
    if name == "_target_" or parent in _LISTS_OF_CODE or key in (*_WITH_OWN_CLASSES, *_LISTS_OF_CODE):
        return _name_of_code(key, value)
    return _argument(key, value) if _is_argument(key) else _setting(key, value)


def _is_numpy(value: Any, kind: str) -> bool:
    return "numpy" in sys.modules and isinstance(value, getattr(sys.modules["numpy"], kind))


def _is_argument(key: str) -> bool:
    """Whether the value goes to the user's own env, wrapper or callback."""
    holders = (each for each in _LISTS_OF_CODE if key.startswith(f"{each}."))
    return key.startswith("env.kwargs.") or any(key.count(".") > each.count(".") + 1 for each in holders)


def _name_of_code(key: str, value: Any) -> str:
    if key in _LISTS_OF_CODE:
        raise Refusal(f"{key} must be a list, and is an object of the class {type(value).__name__}.")
    is_a_callback = key.rpartition(".")[0] == "callbacks" and hasattr(value, "on_start")
    if is_a_callback and not isinstance(value, type):
        return passed.current().add(value, key, is_called=False)
    if callable(value):
        return passed.current().add(value, key)
    if key in ("env", "env._target_"):
        wanted = "a function or class that makes the env, since a run needs several copies. Write env=lambda: ..."
    else:
        wanted = "an rlrun.Callback." if key.startswith("callbacks") else "a class or a function."
    raise Refusal(f"{key} is an object of the class {type(value).__name__}. It must be {wanted}")


def _argument(key: str, value: Any) -> Any:
    """A nested target that gives the value back in its own type. A later command can build all but the last kind."""
    if type(value) is tuple:
        return {"_target_": "builtins.tuple", "_args_": [_plain(f"{key}._args_.0", list(value))]}
    if isinstance(value, Path):
        return {"_target_": "pathlib.Path", "_args_": [str(value)]}
    is_array = _is_numpy(value, "ndarray") and type(value).__name__ == "ndarray"
    if is_array and value.dtype.kind in "biuf" and 0 < value.size <= _LARGEST_ARRAY_SAVED:
        return {"_target_": "numpy.array", "_args_": [value.tolist()], "dtype": value.dtype.name}
    return {"_target_": passed.current().add(value, f"{key}._target_", is_called=False)}


def _setting(key: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if _is_numpy(value, "ndarray"):
        return value.tolist()
    if key == "device":  # a torch.device
        return str(value)
    with suppress(TypeError, ValueError):
        return plain_value(value)
    hint = " A schedule is written as text, such as linear:3e-4:0." if callable(value) else ""
    raise Refusal(
        f"{key}={value!r:.100} cannot be saved in a config, which holds numbers, text, lists and dicts.{hint}"
    )
