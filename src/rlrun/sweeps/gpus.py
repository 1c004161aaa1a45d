"""Spreads a sweep's jobs over this machine's GPUs, by showing each job only its own."""

import os
import sys
from collections import Counter
from functools import cached_property

from rlrun.sweeps.job import Job
from rlrun.sweeps.worker import GPUS_VARIABLE, in_own_process


class GPUDealer:
    """Gives each job the GPUs that have the fewest running jobs. Its config says `cuda`, so it can resume on any."""

    def __init__(self) -> None:
        self._dealt: dict[Job, list[str]] = {}

    def deal(self, job: Job, count: int | None = None) -> str | None:
        """CUDA_VISIBLE_DEVICES for a job that is about to start, with a GPU for each process unless `count` is given.

        A job that names its GPU sees all that the sweep sees. It is None where there is nothing to say.
        """
        device = job.config["device"]
        if device == "cpu" or not self._visible:
            return None
        if device.startswith("cuda:"):
            return ",".join(self._visible)
        self._dealt = {
            other: gpus for other, gpus in self._dealt.items() if other is not job and not other.has_outcome()
        }
        load = Counter(gpu for gpus in self._dealt.values() for gpu in gpus)
        count = job.config.get("processes", 1) if count is None else count
        self._dealt[job] = sorted(self._visible, key=load.__getitem__)[:count]
        return ",".join(self._dealt[job])

    @cached_property
    def _visible(self) -> list[str]:
        if (torch := sys.modules.get("torch")) and not torch.backends.cuda.is_built():
            return []
        count = in_own_process(_count_gpus) or 0  # Once CUDA has started in a process, its forks cannot use it.
        listed = os.environ.get(GPUS_VARIABLE)
        return [name.strip() for name in listed.split(",")][:count] if listed else list(map(str, range(count)))


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count()
