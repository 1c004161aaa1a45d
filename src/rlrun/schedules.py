"""Scheduled values, held in tensors so that a compiled step sees them change."""

import operator
from collections.abc import Callable
from typing import Any, Self, TypeGuard

import torch
from pydantic import BaseModel
from torch import Tensor

from rlrun.settings.schedules import Schedule


def _current(value: Any) -> Any:
    """The value with each `ScheduledValue` in it replaced by its tensor."""
    if type(value) in (list, tuple):
        return type(value)(map(_current, value))
    return value.tensor if isinstance(value, ScheduledValue) else value


def _on_current(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: operation(*_current(operands))


def _both_ways(operation: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _on_current(operation), _on_current(lambda right, left: operation(left, right))


class ScheduledValue(Schedule):
    """A scheduled setting within a run. In arithmetic and in PyTorch's functions it is a tensor of its current value.

    It is still the `Schedule`, so code may go on calling it, or passing it to `Schedules.add`.
    """

    def __init__(self, schedule: Schedule, tensor: Tensor) -> None:
        super().__init__(schedule.shape, schedule.numbers)
        self.tensor = tensor

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __lt__, __gt__ = _both_ways(operator.lt)
    __le__, __ge__ = _both_ways(operator.le)
    __neg__, __abs__ = _on_current(operator.neg), _on_current(abs)
    __float__, __int__ = _on_current(float), _on_current(int)
    __hash__ = Schedule.__hash__

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Schedule):
            return (self.shape, self.numbers) == (other.shape, other.numbers)
        return self.tensor == other

    def __getattr__(self, name: str) -> Any:
        """The tensor's methods, such as `item` and `log`."""
        if name.startswith("_") or name == "tensor":
            raise AttributeError(name)
        return getattr(self.tensor, name)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy would stay at this value.

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return function(*_current(args), **{name: _current(value) for name, value in (kwargs or {}).items()})


class Schedules:
    """The run's scheduled values, such as the learning rate. Each is a scalar tensor that is changed in place."""

    def __init__(self, total_steps: int, device: torch.device) -> None:
        self.total_steps = total_steps
        self.device = device
        self.values: dict[str, float] = {}
        self._scalars: dict[str, tuple[Schedule, Tensor]] = {}
        self._settings: dict[str, ScheduledValue] = {}
        self._logged_settings: set[str] = set()

    def add(self, name: str, schedule: Schedule) -> Tensor:
        """Return a scalar tensor that takes the values of `schedule`, and is logged as schedule/`name`."""
        if name not in self._scalars:
            self.values[name] = schedule(0.0)
            self._scalars[name] = schedule, torch.tensor(self.values[name], device=self.device)
        return self._scalars[name][1]

    def bind(self, settings: BaseModel, prefix: str = "") -> None:
        """Turn each schedule in `settings` into a `ScheduledValue`, in place. Those of the user's own are logged."""
        built_in = {name for base in type(settings).__mro__ if _is_built_in(base) for name in base.model_fields}
        for name in type(settings).model_fields:
            value, key = getattr(settings, name), prefix + name
            if isinstance(value, BaseModel):
                self.bind(value, f"{key}.")
            elif isinstance(value, Schedule):
                tensor = torch.tensor(value(0.0), device=self.device)
                vars(settings)[name] = self._settings[key] = ScheduledValue(value, tensor)
                if name not in built_in:
                    self._logged_settings.add(key)

    def advance(self, step: int) -> None:
        """Set every tensor to its value at `step`."""
        for name, (schedule, tensor) in self._scalars.items():
            value = schedule(step / self.total_steps)
            if value != self.values[name]:
                self.values[name] = value
                tensor.fill_(value)
        for name, setting in self._settings.items():
            value = setting(step / self.total_steps)
            if setting.shape != "constant":
                setting.tensor.fill_(value)
            if name in self._logged_settings and name not in self._scalars:
                self.values[name] = value


def _is_built_in(kind: type) -> TypeGuard[type[BaseModel]]:
    return issubclass(kind, BaseModel) and kind.__module__.startswith("rlrun.")
