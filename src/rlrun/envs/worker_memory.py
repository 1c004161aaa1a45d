"""The arrays of a step, in memory that the trainer shares with its workers, so that none of them is pickled."""

import math
import mmap
import os
import tempfile
from typing import IO, Any

import numpy as np

from rlrun.envs.base import Episode
from rlrun.envs.local import LocalEnvs
from rlrun.spaces import ActionSpec, Observation, ObservationSpec

_CACHE_LINE = 64


def nameless_file() -> IO[bytes]:
    """An empty file to share. Having no name, it goes with the last process that has it open, even after a kill."""
    # It is never written to disk, nor limited by a container's small /dev/shm. Some of conda's Pythons lack it.
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("rlrun-envs"), "r+b")
    return tempfile.TemporaryFile()


class StepArrays:
    """The actions, observations, rewards and flags of `num_envs` envs, laid out in a file. It exposes these `rows`."""

    def __init__(
        self, descriptor: int, observations: ObservationSpec, actions: ActionSpec, num_envs: int, rows: slice
    ) -> None:
        layout: list[tuple[tuple[int, ...], Any]] = [(actions.shape, actions.dtype), ((), np.float32)]
        layout += [((), bool), ((), bool)]
        layout += [(shape, observations.dtypes[key]) for key, shape in observations.shapes.items()]
        starts = [0]
        for shape, dtype in layout:
            size = num_envs * math.prod(shape) * np.dtype(dtype).itemsize
            starts.append(starts[-1] + math.ceil(size / _CACHE_LINE) * _CACHE_LINE)
        os.ftruncate(descriptor, starts[-1])
        memory = mmap.mmap(descriptor, starts[-1])
        self.action, self.reward, self.terminated, self.truncated, *entries = (
            np.ndarray((num_envs, *shape), dtype, memory, start)[rows]
            for (shape, dtype), start in zip(layout, starts, strict=False)
        )
        self.obs: Observation = dict(zip(observations.shapes, entries, strict=True))


class WorkerShare(LocalEnvs):
    """One worker's envs, with a `reset` and a `step` that go through `StepArrays`."""

    def attach(self, descriptor: int, num_envs: int) -> None:
        """Map this worker's rows of a batch of `num_envs`."""
        rows = slice(self._indices.start, self._indices.stop)
        self._shared = StepArrays(descriptor, self.observation_spec, self.action_spec, num_envs, rows)

    def reset_shared(self, seeds: dict[int, int]) -> None:
        self._publish(self.reset(seeds))

    def step_shared(self) -> tuple[dict[int, Observation], list[Episode]]:
        """Step with the shared actions. Returns the parts of a `Step` that most steps leave empty."""
        shared = self._shared
        step = self.step(shared.action.copy())  # An env may keep its action.
        shared.reward[...], shared.terminated[...], shared.truncated[...] = step.reward, step.terminated, step.truncated
        self._publish(step.obs)
        return step.final_obs, step.episodes

    def _publish(self, obs: Observation) -> None:
        for key, entry in self._shared.obs.items():
            entry[...] = obs[key]
