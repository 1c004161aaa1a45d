"""How many cores this process may really use."""

import os
from pathlib import Path

# A sweep sets this to each job's share of the machine.
CORES_VARIABLE = "RLRUN_CORES"


def available_cores() -> int:
    """The least of the CPU affinity, any cgroup quota, and a sweep's share. More threads than that crawl."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if (share := os.environ.get(CORES_VARIABLE, "")).isdigit():
        limits.append(int(share))
    return max(int(min(*limits, *cgroup_quotas(), limits[0])), 1)


def cgroup_quotas(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> list[float]:
    """The CPU quotas, in cores, of this process's cgroup and its ancestors, under cgroup v1 or v2."""
    quotas = []
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for ancestor in (Path(group), *Path(group).parents):
            folder = root / controllers / str(ancestor).lstrip("/")
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = [word for file in files for word in _read(folder / file).split()]
            if len(numbers) == 2 and numbers[0].isdigit():
                quotas.append(int(numbers[0]) / int(numbers[1]))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
