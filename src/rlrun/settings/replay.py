"""Settings of the `replay` group."""

from rlrun.settings.base import NonNegative, Part, Positive, PositiveCount, ReplaceablePart, ScheduledFraction


class ReplaySettings(Part):
    """The settings of `replay=none`, and the base of the others."""


class UniformSettings(ReplaySettings, ReplaceablePart):
    """The keys of `replay=uniform`, and the base of the `Settings` of a replay of your own."""

    capacity: PositiveCount
    prefill: str | None


class PrioritizedSettings(UniformSettings):
    """The keys of `replay=prioritized`."""

    alpha: NonNegative
    floor: Positive
    beta: ScheduledFraction
