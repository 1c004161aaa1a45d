"""Proportional prioritized replay (Schaul et al. 2016, arXiv 1511.05952).

Importance weights are divided by the largest in the batch, not in the whole replay, so that one forgotten
transition of tiny priority does not shrink every step.
"""

from typing import Any

import numpy as np
from torch import Tensor

from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.replay.base import Sample
from rlrun.replay.sum_tree import SumTree
from rlrun.replay.uniform import UniformReplay
from rlrun.rollout import Rollout
from rlrun.schedules import Schedules
from rlrun.settings.replay import PrioritizedSettings
from rlrun.spaces import ActionSpec, ObservationSpec


class PrioritizedReplay(UniformReplay):
    """Samples window i with probability P_i proportional to (|TD error_i| + floor)^alpha.

    Its importance weight is (N P_i)^-beta, divided by the largest in the batch.
    """

    def __init__(
        self,
        settings: PrioritizedSettings,
        observations: ObservationSpec,
        actions: ActionSpec,
        num_envs: int,
        schedules: Schedules,
        rng: np.random.Generator,
        **layout: Any,
    ) -> None:
        super().__init__(settings, observations, actions, num_envs, schedules, rng, **layout)
        self.alpha, self.floor, self.schedules = settings.alpha, settings.floor, schedules
        schedules.add("beta", settings.beta)
        self.tree = SumTree(self.slot_count)  # of priority ** alpha
        self.max_priority = 1.0

    def add(self, rollout: Rollout, drawable: bool = True) -> None:
        """Store a rollout. Unless `drawable`, its windows cannot be sampled until `admit` is called for them."""
        before = self.starts
        super().add(rollout)
        self._set_rows(range(before.start, min(before.stop, self.starts.start)), 0.0)
        if drawable:
            self._set_rows(range(max(before.stop, self.starts.start), self.starts.stop), self._new_mass)

    def admit(self, row: np.ndarray, env: np.ndarray) -> None:
        """Let the windows that start at these steps be sampled, with the largest priority so far."""
        self.tree.set(self.slots(row, env), self._new_mass)

    @property
    def _new_mass(self) -> float:
        """A new window gets the largest priority so far, so that it is soon sampled and given its own."""
        return float(self.max_priority**self.alpha)

    def sample(self, count: int) -> Sample:
        """Sample one window from each of `count` equal shares of the total priority (stratified sampling)."""
        slot = self.tree.find((np.arange(count) + self.rng.random(count)) * (self.tree.total / count))
        mass = self.tree.leaves[slot]
        weight = (mass.min() / mass) ** self.schedules.values["beta"]  # (N P)^-beta over its largest value
        place, env = np.divmod(slot, self.store.num_envs)
        oldest = self.store.oldest
        return Sample(oldest + (place - oldest) % self.store.length, env, weight.astype(np.float32))

    def priority(self, error: np.ndarray) -> np.ndarray:
        """Return the priorities [N] of windows with these absolute TD errors, before the exponent `alpha`."""
        return error + self.floor

    def update(self, sample: Sample, errors: Tensor) -> None:
        # Errors that are not finite end the run once its loss is read; until then they must not break the tree.
        size = np.abs(errors.detach().cpu().numpy(), dtype=np.float64)
        priority = self.priority(np.where(np.isfinite(size), size, 0))
        self.max_priority = max(self.max_priority, float(priority.max()))
        self.tree.set(self.slots(sample.row, sample.env), priority**self.alpha)

    def _set_rows(self, rows: range, mass: float) -> None:
        if rows:
            slots = self.slots(np.arange(rows.start, rows.stop)[:, None], np.arange(self.store.num_envs))
            self.tree.set(slots.ravel(), mass)

    def prefill(self, state: State, source: str, drawable: bool = True) -> None:
        super().prefill(state, source)
        self._set_rows(self.starts, self._new_mass if drawable else 0.0)

    def state_dict(self) -> State:
        used = min(self.store.written * self.store.num_envs, self.slot_count)
        return super().state_dict() | {"masses": self.tree.leaves[:used], "max_priority": self.max_priority}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if len(state["masses"]) != min(self.store.written * self.store.num_envs, self.slot_count):
            raise Refusal("The saved priorities are those of another replay.capacity. Put the earlier one back.")
        self.max_priority = state["max_priority"]
        self.tree.set(np.arange(len(state["masses"])), state["masses"])
        lost = range(state["store"]["oldest"], min(self.store.oldest, self.store.written))
        self._set_rows(lost, 0.0)
