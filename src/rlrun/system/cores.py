"""How many cores this process may really use."""

import os

from rlrun.system.cgroups import cpu_quotas as cgroup_quotas

# A sweep sets this to each job's share of the machine.
CORES_VARIABLE = "RLRUN_CORES"


def available_cores() -> int:
    """The smallest of the CPU affinity, any cgroup quota, and a sweep job's share. More threads would be slower."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if (share := os.environ.get(CORES_VARIABLE, "")).isdigit():
        limits.append(int(share))
    return max(int(min([*limits, *cgroup_quotas()])), 1)
