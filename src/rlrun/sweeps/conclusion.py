"""The comparison with which a sweep ends."""

from collections.abc import Sequence

from rlrun.sweeps.job import Job
from rlrun.sweeps.sweep import Sweep


def conclude(sweep: Sweep, jobs: Sequence[Job], swept: Sequence[str]) -> None:
    pass
