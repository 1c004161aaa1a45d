"""Whether a replay fits in this machine's memory."""

import psutil

from rlrun.errors import Refusal
from rlrun.system.cgroups import memory_headrooms


def usable_bytes() -> int:
    """The memory that is free or reclaimable, within the limits of a container or a cluster's job."""
    return max(min([psutil.virtual_memory().available, *memory_headrooms()]), 0)


def require_room(capacity: int, transition_bytes: int) -> None:
    """Refuse a replay of `capacity` transitions that would not fit in the usable memory."""
    if (needed := capacity * transition_bytes) > (usable := usable_bytes()):
        raise Refusal(
            f"replay.capacity={capacity} needs about {needed / 1e9:,.1f} GB ({transition_bytes:,} bytes a transition), "
            f"and {usable / 1e9:,.1f} GB of memory is free. Use a capacity below {usable // transition_bytes:,}."
        )
