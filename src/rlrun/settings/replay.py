"""Settings of the `replay` group."""

from rlrun.settings.base import NonNegative, Part, Positive, PositiveCount, ScheduledFraction


class ReplaySettings(Part):
    """`replay=none`, and the base of the others."""


class UniformSettings(ReplaySettings):
    capacity: PositiveCount
    prefill: str | None


class PrioritizedSettings(UniformSettings):
    alpha: NonNegative
    floor: Positive
    beta: ScheduledFraction
