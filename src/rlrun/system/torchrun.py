"""What torchrun tells each process that it starts."""

import os
from typing import NamedTuple

VARIABLES = ("TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


class Place(NamedTuple):
    """A process's number and the count of all, in the whole run and on its own machine."""

    rank: int = 0
    count: int = 1  # type: ignore[assignment]
    local_rank: int = 0
    local_count: int = 1


def torchrun_place() -> Place | None:
    """This process's place, if torchrun has started it as one of several."""
    if not all(name in os.environ for name in VARIABLES):
        return None
    place = Place(*(int(os.environ[name]) for name in VARIABLES[1:]))
    return place if place.count > 1 else None
