"""Calls a `TensorEnv`'s methods, and checks the form of what they return.

Only shapes and dtypes are read, never values, so the checks cost a compiled step nothing.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlrun.kernels.trees import leaves
from rlrun.spaces import Leaf, Misfit
from rlrun.tensor_envs.base import TensorEnv


class Outcome(NamedTuple):
    """What one step of `B` copies leads to."""

    state: Any
    reward: Tensor  # [B] float32
    terminated: Tensor  # [B] bool
    truncated: Tensor  # [B] bool


def reset(env: TensorEnv, noise: Tensor) -> Any:
    """The env's first states, which are tensors with a row for each copy."""
    state = env.reset(noise)
    if not leaves(state) or not all(_is_batch(leaf, len(noise)) for leaf in leaves(state)):
        raise Misfit(
            f"reset must return a state of tensors that each have a row for the {len(noise)} copies, not {_form(state)}"
        )
    return state


def step(env: TensorEnv, state: Any, action: Any, noise: Tensor) -> Outcome:
    """The env's step, whose state has the same form as the one before."""
    count, before = len(noise), _form(state)
    answer = env.step(state, action, noise)
    if not (isinstance(answer, tuple) and len(answer) in (3, 4)):
        raise Misfit(f"step must return (state, reward, terminated), perhaps with truncated, not {_form(answer)}")
    state, reward, terminated, *truncated = answer
    if (after := _form(state)) != before:
        raise Misfit(f"step must return a state of the form that reset gives, {before}, not {after}")
    reward = _numbers("The reward", reward, count).float()
    terminated = _numbers("terminated", terminated, count).bool()
    cut = _numbers("truncated", truncated[0], count).bool() if truncated else torch.zeros_like(terminated)
    return Outcome(state, reward, terminated, cut)


def observe(env: TensorEnv, state: Any, parts: list[Leaf]) -> Iterator[Tensor]:
    """The tensor [B, ...] for each of these parts of the observation space."""
    obs, count = env.observe(state), len(leaves(state)[0])
    for part in parts:
        name, entry = ".".join(map(str, ("observation", *part.path))), obs
        try:
            for key in part.path:
                entry = entry[key]
        except (LookupError, TypeError):
            raise Misfit(f"observe gave no {name}, though observation_space declares it") from None
        if not (isinstance(entry, Tensor) and entry.shape == (count, *part.shape)):
            raise Misfit(f"The {name} of {count} copies must be a tensor {[count, *part.shape]}, not {_form(entry)}")
        yield entry


def info(env: TensorEnv, state: Any) -> dict[str, Tensor]:
    """The env's `info`, in which each entry has a number for each copy."""
    if not isinstance(entries := env.info(state), dict):
        raise Misfit(f"info must return a dict, not {_form(entries)}")
    count = len(leaves(state)[0])
    return {key: _numbers(f"The info's {key}", entry, count) for key, entry in entries.items()}


def _is_batch(value: Any, count: int) -> bool:
    return isinstance(value, Tensor) and value.shape[:1] == (count,)


def _numbers(name: str, value: Any, count: int) -> Tensor:
    if not (isinstance(value, Tensor) and value.shape == (count,)):
        raise Misfit(f"{name} must be a tensor [{count}], with one entry for each copy, not {_form(value)}")
    return value


def _form(tree: Any) -> str:
    """A tree's structure in words, as in `{position: int64[4, 2]}`."""
    if isinstance(tree, Tensor):
        return f"{str(tree.dtype).removeprefix('torch.')}{list(tree.shape)}"
    if isinstance(tree, dict):
        return f"{{{', '.join(sorted(f'{key}: {_form(entry)}' for key, entry in tree.items()))}}}"
    if isinstance(tree, tuple | list):
        return f"({', '.join(map(_form, tree))})"
    return type(tree).__name__
