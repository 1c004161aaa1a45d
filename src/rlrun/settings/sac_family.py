"""Settings of the algorithms that build on SAC."""

from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, model_validator

from rlrun.settings.base import Count, PositiveCount
from rlrun.settings.off_policy import Members, SACSettings, Share

_CONTINUOUS = replace(SACSettings.supports, actions=("continuous",))


class TQCSettings(SACSettings):
    """The keys of `algo=tqc`."""

    supports = _CONTINUOUS

    critics: Members
    quantiles: Annotated[PositiveCount, Field(le=1024)]
    dropped_quantiles: Count

    @model_validator(mode="after")
    def _some_quantiles_are_kept(self) -> Self:
        if self.dropped_quantiles >= self.quantiles:
            raise ValueError(
                f"algo.dropped_quantiles={self.dropped_quantiles} leaves none of algo.quantiles={self.quantiles} "
                "for the target. Drop fewer, or have more"
            )
        return self


class CrossQSettings(SACSettings):
    """The keys of `algo=crossq`."""

    supports = _CONTINUOUS

    batch_size: Annotated[PositiveCount, Field(ge=2, le=2**20)]  # One row has no statistics.
    critics: Members
    renorm_momentum: Share
    renorm_warmup: Count

    @model_validator(mode="after")
    def _has_no_target_networks(self) -> Self:
        for key, fixed in (("tau", 1), ("target_every", None)):
            if (value := getattr(self, key)) != fixed:
                raise ValueError(
                    f"algo.{key}={value} has no effect, as CrossQ has no target networks. Drop it, or use algo=sac"
                )
        return self
