"""Whether a replay fits in this machine's memory."""

from pathlib import Path

import psutil

from rlrun.errors import Refusal

_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def usable_bytes() -> int:
    """The memory that is free or reclaimable, within a container's limit."""
    limits = [text for path in _CGROUP_LIMITS if path.is_file() and (text := path.read_text().strip()).isdigit()]
    in_use = psutil.Process().memory_info().rss
    return max(min([psutil.virtual_memory().available, *(int(limit) - in_use for limit in limits)]), 0)


def require_room(capacity: int, transition_bytes: int) -> None:
    if (needed := capacity * transition_bytes) > (usable := usable_bytes()):
        raise Refusal(
            f"replay.capacity={capacity} needs about {needed / 1e9:,.1f} GB ({transition_bytes:,} bytes a transition), "
            f"and {usable / 1e9:,.1f} GB of memory is free. Use a capacity below {usable // transition_bytes:,}."
        )
