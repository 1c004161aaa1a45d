"""Counts the hidden units of a policy that no longer respond to its observations."""

import copy
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.interfaces import Policy
from rlrun.models.layers import ACTIVATIONS
from rlrun.rollout import Obs, Rollout
from rlrun.training.global_rng import preserved_global_rng

_OBSERVATIONS = 128  # in a sample
_LEAST_INPUT_RANGE, _LEAST_OUTPUT_RANGE = 1e-4, 1e-6  # that count as varying
_FEWEST_UNITS = 8  # in a layer that is judged


class DeadLayer(NamedTuple):
    """How many units of a layer are dead."""

    name: str
    dead: int
    units: int

    @property
    def share(self) -> float:
        return self.dead / self.units


class ObservationSample:
    """Observations from a run's rollouts, spread evenly over a stretch of `steps` steps without any random draw."""

    def __init__(self, steps: int) -> None:
        self._stride = max(steps // _OBSERVATIONS, 1)
        self._rows: list[Obs] = []
        self._count = 0

    def add(self, rollout: Rollout, step: int) -> Obs | None:
        """Take a share of the rollout that brought the run to `step`. Once the sample is full, hand it over."""
        due = step // self._stride - (step - rollout.size) // self._stride
        if not due:
            return None
        index = np.linspace(0, rollout.size - 1, min(due, _OBSERVATIONS), dtype=int)
        time, env = map(torch.from_numpy, np.divmod(index, rollout.size // rollout.length))
        self._rows.append({key: entry[time, env] for key, entry in rollout.obs.items()})
        self._count += len(index)
        if self._count < _OBSERVATIONS:
            return None
        rows, self._rows, self._count = self._rows, [], 0
        return {key: torch.cat([row[key] for row in rows]) for key in rows[0]}


def deadest_layer(policy: Policy, obs: Obs) -> DeadLayer | None:
    """The layer with most dead units: those whose input varies over observations [N, ...], and whose output does not.

    That covers a ReLU that never fires and a tanh that is stuck. It is None if nothing can be told.
    """
    if any(layer._forward_hooks or layer._forward_pre_hooks for layer in policy.modules()):
        return None  # A user's hook must see no pass that training did not make.
    # A user's network may refuse to be copied, and that must not end its run.
    with suppress(Exception), preserved_global_rng(0):
        return max(_count_in_copy(policy, obs), key=lambda layer: layer.share, default=None)
    return None


@torch.no_grad()
def _count_in_copy(policy: Policy, obs: Obs) -> list[DeadLayer]:
    """On a copy, so that the policy keeps its mode, its buffers and its compiled steps."""
    policy, layers = copy.deepcopy(policy).eval(), []

    def count(name: str, activation: nn.Module, inputs: tuple[Tensor]) -> None:
        output = activation.forward(inputs[0].clone())  # It may work in place.
        is_dead = (_ranges(inputs[0]) > _LEAST_INPUT_RANGE) & (_ranges(output) < _LEAST_OUTPUT_RANGE)
        layers.append(DeadLayer(name, int(is_dead.sum()), is_dead.numel()))

    for name, module in policy.named_modules():
        if type(module) in ACTIVATIONS.values():
            module.register_forward_pre_hook(partial(count, name))
    device, size = next(policy.parameters()).device, len(next(iter(obs.values())))
    carry = torch.zeros(size, policy.carry_size, device=device) if policy.carry_size else None
    noise = torch.from_numpy(policy.sample_noise(np.random.default_rng(0), size)).to(device)
    policy({key: entry.to(device) for key, entry in obs.items()}, carry, noise, "explore")
    return [layer for layer in layers if layer.units >= _FEWEST_UNITS]


def _ranges(values: Tensor) -> Tensor:
    """Of each unit. `values` are [N, units], an ensemble's [K, N, units], or a convolution's [N, channels, H, W]."""
    over = (0, 2, 3) if values.dim() == 4 else (-2,)
    return values.amax(over) - values.amin(over)
