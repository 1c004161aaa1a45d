"""Turns a config's lists into tuples where the callee's annotation or default value is one, as YAML has none."""

import inspect
import itertools
import types
import typing
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def with_tuples(callee: Any, name: str, value: Any) -> Any:
    """`value`, with lists made tuples where the parameter `name` of a function or class expects them."""
    if not isinstance(value, list | dict):
        return value
    for function, parameters in _signatures(callee):
        if name in parameters:
            hint = _annotation(function, parameters[name])
            return _like(parameters[name].default, value) if hint is None else _as_annotated(hint, value)
    return value


def with_tuples_by_position(callee: Any, values: list[Any]) -> tuple[Any, ...]:
    """`with_tuples` for each positional argument."""
    _, parameters = next(_signatures(callee), (None, {}))
    names = [name for name, each in parameters.items() if each.kind < each.VAR_POSITIONAL and name != "self"]
    padded = itertools.chain(names, itertools.repeat(""))
    return tuple(with_tuples(callee, name, value) for name, value in zip(padded, values, strict=False))


def _signatures(callee: Any) -> Iterator[tuple[Any, typing.Mapping[str, inspect.Parameter]]]:
    """A function's parameters or, for a class, those of each base's constructor, which `**kwargs` may reach."""
    constructors = [vars(base).get("__init__") for base in callee.__mro__] if isinstance(callee, type) else [callee]
    for function in constructors:
        with suppress(TypeError, ValueError):  # no function, or one written in C
            yield function, inspect.signature(function).parameters  # type: ignore[arg-type]


def _annotation(function: Any, parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty:
        return None
    # Alone, as another parameter's may name what is imported only for type checkers.
    alone = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return typing.get_type_hints(alone, getattr(inspect.unwrap(function), "__globals__", {}))["hint"]
    except Exception:
        return None


def _as_annotated(hint: Any, value: Any) -> Any:
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        # An option that takes the value as it is comes before one that needs a tuple.
        fitting = [option for option in inner if _takes(option, type(value))]
        fitting += [option for option in inner if _takes(option, tuple)]
        return _as_annotated(fitting[0], value) if fitting else value
    if isinstance(value, dict) and _takes(hint, dict) and len(inner) == 2:
        return {name: _as_annotated(inner[1], item) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    hints = inner if origin is tuple and len(inner) == len(value) and ... not in inner else (inner or (Any,))[:1]
    items = [_as_annotated(each, item) for each, item in zip(itertools.cycle(hints), value)]
    return tuple(items) if origin is tuple else items


def _takes(hint: Any, kind: type) -> bool:
    with suppress(TypeError):  # not a class
        return issubclass(kind, typing.get_origin(hint) or hint)
    return False


def _like(example: Any, value: Any) -> Any:
    if not isinstance(value, list) or not isinstance(example, list | tuple):
        return value
    items = [_like(example[0], item) for item in value] if example else value
    return tuple(items) if isinstance(example, tuple) else items
