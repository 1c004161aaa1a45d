"""Metrics averaged over the updates of one rollout."""

from collections import defaultdict

import torch
from torch import Tensor

from rlrun.errors import RunFailure
from rlrun.interfaces import Metrics
from rlrun.ranks import Ranks
from rlrun.schedules import ScheduledValue

_CAPACITY = 512


class Meter:
    """Averages the scalars that updates record, until the trainer reads them.

    The sums stay in one tensor, so recording can be compiled and never waits for a GPU.
    """

    def __init__(self, device: torch.device) -> None:
        self._sums = torch.zeros(_CAPACITY, dtype=torch.float64, device=device)
        self._slots: dict[tuple[str, ...], slice] = {}  # a sum for each name, then their count
        self._used = 0

    def record(self, group: str, **scalars: Tensor | float) -> None:
        """Add to the means that are logged as `group`/`name`. A tensor of several values counts as their mean."""
        names = tuple(f"{group}/{name}" for name in scalars)
        if not names:
            return
        if names not in self._slots:
            if self._used + len(names) >= _CAPACITY:
                raise RunFailure(f"{names[0]} is one metric too many. Log under names that do not change.")
            self._slots[names] = slice(self._used, self._used + len(names) + 1)
            self._used = self._slots[names].stop
        with torch.no_grad():
            values = [self._as_scalar(value) for value in scalars.values()]
            self._sums[self._slots[names]].add_(torch.stack([*values, torch.ones_like(values[0])]))

    def _as_scalar(self, value: Tensor | float) -> Tensor:
        if isinstance(value, ScheduledValue):
            value = value.tensor
        if not isinstance(value, Tensor):
            value = torch.as_tensor(value, device=self._sums.device)
        return value.float().reshape(()) if value.numel() == 1 else value.float().mean()

    def drain(self) -> Metrics:
        """Return the means since the last call, and start again."""
        sums = self._sums[: self._used].tolist()
        self._sums.zero_()
        totals: dict[str, float] = defaultdict(float)
        counts: dict[str, float] = defaultdict(float)
        # Sorted, because the order of first use differs between a resumed run and an unbroken one.
        for names in sorted(self._slots):
            *values, count = sums[self._slots[names]]
            for name, value in zip(names, values, strict=True):
                totals[name] += value
                counts[name] += count
        return {name: total / counts[name] for name, total in totals.items() if counts[name]}


def mean_over_ranks(metrics: Metrics, ranks: Ranks) -> Metrics:
    """One rollout's metrics for the whole run: the mean of the processes', and the sum of their replays' sizes."""
    if ranks.count == 1:
        return metrics
    values: dict[str, list[float]] = defaultdict(list)
    for own in ranks.gather({name: float(value) for name, value in metrics.items()}):
        for name, value in own.items():
            values[name].append(value)
    return {name: sum(each) / (1 if name == "count/replay_size" else len(each)) for name, each in values.items()}
