"""Settings of `replay=hindsight`."""

from typing import Literal

from rlrun.settings.base import Fraction
from rlrun.settings.replay import UniformSettings


class HindsightSettings(UniformSettings):
    """The keys of `replay=hindsight`."""

    strategy: Literal["future", "final", "episode"]
    share: Fraction
    compute_reward: str | None
    compute_terminated: str | None
