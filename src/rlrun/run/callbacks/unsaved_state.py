"""Notices state of the user's own that checkpoints do not hold, so that a resume without it is not called exact.

Each checkpoint gets a checksum of every attribute of the algorithm and of the user's callbacks. A resumed run computes
them again, once it has loaded its state and its callbacks have started. Whatever differs has not been restored.
"""

import itertools
import random
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlrun import passed
from rlrun.algorithms.attributes import MODULE_INTERNALS
from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.interfaces import Learner, State
from rlrun.settings.base import Settings
from rlrun.system.logs import warn_once
from rlrun.system.own_code import is_installed
from rlrun.training.callbacks import Callback, by_state_key
from rlrun.training.trainer import Trainer

_MOST_ITEMS = 1000  # of a collection. A longer one is known by its length and its first items.
_MOST_NAMED = 5
_ALGORITHM = "algorithm"
_PLAIN = str | bytes | bool | int | float | complex | None


class UnsavedState(Callback):
    """It comes after the user's callbacks. On a resume, it passes what was lost to `report`."""

    state_key = "UnsavedState"

    def __init__(self, algorithm: Learner, callbacks: Sequence[Callback]) -> None:
        self.report: Callable[[str], None] = warn_once
        self._algorithm = algorithm
        self._owners = {_ALGORITHM: unwrapped(algorithm), **by_state_key(callbacks)}
        self._built_layers, self._has_callbacks = _layers(algorithm.policy), bool(callbacks)
        self._saved: State = {}
        self._at_start: State = {}

    def on_start(self, trainer: Trainer) -> None:
        now, saved = self._checksums_by_owner(), self._saved
        self._at_start = now
        if stand_ins := passed.current().stand_ins:  # The settings name a class that was passed again by another name.
            now = self._checksums_by_owner(earlier_names={new: old for old, new in stand_ins.items()})
        if saved:  # An attribute that the algorithm did not have then is a difference too.
            saved[_ALGORITHM] = dict.fromkeys(now[_ALGORITHM]) | saved[_ALGORITHM]
        lost = [
            f"{owner.removesuffix(':0')}.{name}"
            for owner in sorted(saved.keys() & now.keys())
            for name, checksum in saved[owner].items()
            if checksum != now[owner].get(name)
        ]
        if lost:
            self.report(
                f"checkpoints do not hold all of {_some(lost)}. Save such state in a state_dict, and have a callback "
                "repeat its changes in on_start"
            )

    def altered_layers(self) -> dict[str, Any]:
        """The summary's list of the policy's layers that are no longer those that its config builds."""
        before = self._built_layers
        now = _layers(self._algorithm.policy) if self._has_callbacks else before
        if altered := [name or "policy" for name in before | now if before.get(name) != now.get(name)]:
            warn_of_altered_layers(altered)
        return {"altered_layers": altered}

    def state_dict(self) -> State:
        """Of a callback, only what has changed since it started. It sets the rest, such as a start time, each time."""
        state = self._checksums_by_owner()
        for owner in state.keys() - {_ALGORITHM}:
            at_start = self._at_start.get(owner, {})
            state[owner] = {name: checksum for name, checksum in state[owner].items() if checksum != at_start.get(name)}
        return state

    def load_state_dict(self, state: State) -> None:
        self._saved = state

    def _checksums_by_owner(self, earlier_names: Mapping[str, str] | None = None) -> State:
        return {key: self._checksums(owner, earlier_names or {}) for key, owner in self._owners.items()}

    def _checksums(self, owner: object, earlier_names: Mapping[str, str]) -> dict[str, int]:
        checksums = {}
        for name, value in vars(owner).items():
            checksum = 0
            for part in _parts(value, set(map(id, self._owners.values()))):
                if isinstance(part, dict) and part.get("_target_") in earlier_names:
                    part = part | {"_target_": earlier_names[part["_target_"]]}
                checksum = zlib.crc32(part if isinstance(part, memoryview) else repr(part).encode(), checksum)
            if checksum:
                checksums[name] = checksum
        return checksums


def warn_of_altered_layers(layers: list[str]) -> None:
    """Say that a saved policy lacks what a callback did to these layers."""
    warn_once(
        f"A callback changed the policy's layers ({_some(layers)}). A saved policy is rebuilt from the config, so "
        "eval, load, play and export use the layers that it began with. Put the change in a model of your own."
    )


def _parts(value: Any, seen: set[int]) -> Iterator[object]:
    """What tells a value from another. The objects of rlrun and of libraries look after their own state."""
    if isinstance(value, _PLAIN):
        yield value.item() if isinstance(value, np.generic) else value
        return
    if id(value) in seen:
        return
    seen.add(id(value))
    match value:
        case Settings():
            yield value.plain()
        case nn.Module():
            yield _layers(value)
            yield [(each.requires_grad, len(each._backward_hooks or ())) for each in value.parameters()]
            yield from _parts([_outside_state_dict(layer) for layer in value.modules()], set(seen))
        case Tensor() | np.ndarray() | np.generic():
            yield from _array_parts(value)
        case np.random.Generator():
            yield value.bit_generator.state
        case torch.Generator():
            yield from _array_parts(value.get_state())
        case np.random.RandomState() | random.Random():
            state = value.getstate() if isinstance(value, random.Random) else value.get_state()
            yield from _parts(state, set())
        case set() | frozenset():
            yield len(value), sorted(repr(item) for item in value if isinstance(item, _PLAIN))
        case Mapping() | list() | tuple() | deque():
            yield len(value)
            for item in list(itertools.islice(value.items() if isinstance(value, Mapping) else value, _MOST_ITEMS)):
                # A mapping's pairs are made for this loop, so their ids say nothing.
                for member in item if isinstance(value, Mapping) else [item]:
                    yield from _parts(member, seen)
        case FunctionType() | MethodType():
            yield from [value.__qualname__] if _is_users(value) else ()
        case _ if _is_users(type(value)):
            yield from _parts(getattr(value, "__dict__", None), seen)


def _outside_state_dict(layer: nn.Module) -> dict[str, Any] | None:
    """The plain attributes of a layer of the user's own, and the buffers that it has marked as not persistent."""
    if not _is_users(type(layer)):
        return None
    attributes = {name: value for name, value in vars(layer).items() if name not in MODULE_INTERNALS}
    return attributes | {name: layer._buffers[name] for name in sorted(layer._non_persistent_buffers_set)}


def _array_parts(value: Any) -> Iterator[object]:
    if isinstance(value, Tensor):
        yield value.requires_grad
        value = value.detach().cpu().to_dense()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    if value.dtype != object and value.size:
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data


def _layers(network: nn.Module) -> dict[str, str]:
    """Each layer's class, its printed settings and its number of hooks, by its name. Weights are saved anyway."""
    return {
        name: f"{type(layer).__name__}({layer.extra_repr()}) {len(layer._forward_hooks | layer._forward_pre_hooks)}"
        for name, layer in network.named_modules()
    }


def _is_users(code: Any) -> bool:
    module = str(code.__module__)
    file = getattr(sys.modules.get(module), "__file__", None)
    return module.partition(".")[0] != "rlrun" and (module == "__main__" or bool(file and not is_installed(file)))


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (" and more" if len(names) > _MOST_NAMED else "")
