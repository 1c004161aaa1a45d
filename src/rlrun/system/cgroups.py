"""The limits that containers and schedulers such as Slurm put on this process, under cgroup v1 or v2."""

from collections.abc import Iterator
from pathlib import Path

ROOT, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cpu_quotas(root: Path = ROOT, membership: Path = MEMBERSHIP) -> list[float]:
    """The CPU quotas, in cores, of this process's cgroup and its ancestors."""
    quotas = []
    for folder in _groups("cpu", root, membership):
        numbers = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if len(numbers) == 2 and numbers[0].isdigit():
            quotas.append(int(numbers[0]) / int(numbers[1]))
    return quotas


def memory_headrooms(root: Path = ROOT, membership: Path = MEMBERSHIP) -> list[int]:
    """The bytes left under the limit of this process's cgroup and of each ancestor. Cached files count as free."""
    headrooms = []
    for folder in _groups("memory", root, membership):
        limit = "".join(_words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes"))
        if limit.isdigit():
            words = _words(folder / "memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=False))
            headrooms.append(int(limit) - int(usage.get("anon") or usage.get("total_rss") or 0))
    return headrooms


def _groups(controller: str, root: Path, membership: Path) -> Iterator[Path]:
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for ancestor in (Path(group), *Path(group).parents):
                yield root / controllers / str(ancestor).lstrip("/")


def _words(*files: Path) -> list[str]:
    return [word for file in files for word in _read(file).split()]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
