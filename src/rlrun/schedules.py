"""Scheduled values, held in tensors so that a compiled step sees them change."""

import torch
from torch import Tensor

from rlrun.settings.schedules import Schedule


class Schedules:
    """The run's scheduled values, such as the learning rate. Each is a scalar tensor that is changed in place."""

    def __init__(self, total_steps: int, device: torch.device) -> None:
        self.total_steps = total_steps
        self.device = device
        self.values: dict[str, float] = {}
        self._scalars: dict[str, tuple[Schedule, Tensor]] = {}

    def add(self, name: str, schedule: Schedule) -> Tensor:
        """Return a scalar tensor that takes the values of `schedule`, and is logged as schedule/`name`."""
        if name not in self._scalars:
            self.values[name] = schedule(0.0)
            self._scalars[name] = schedule, torch.tensor(self.values[name], device=self.device)
        return self._scalars[name][1]

    def advance(self, step: int) -> None:
        """Set every tensor to its value at `step`."""
        for name, (schedule, tensor) in self._scalars.items():
            value = schedule(step / self.total_steps)
            if value != self.values[name]:
                self.values[name] = value
                tensor.fill_(value)
