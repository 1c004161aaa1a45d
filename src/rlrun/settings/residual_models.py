"""Settings of the residual models, `model=simba` and `model=impala`."""

from typing import Annotated, Self

from pydantic import Field

from rlrun.settings.base import Count
from rlrun.settings.model import ModelSettings, Widths


class SimbaSettings(ModelSettings):
    """The keys of `model=simba`, in which each entry of `hidden` is the width of a residual block."""

    def with_own_widths(self, roles: tuple[str, ...]) -> Self:
        """The paper's: one block of 128 for a separate actor, and two of 512 for every other network."""
        if self.hidden != "auto":
            return self
        has_small_actor = "actor" in roles and self.actor.get("hidden", "auto") == "auto"
        actor = self.actor | {"hidden": [128]} if has_small_actor else self.actor
        return self.model_copy(update={"hidden": [512, 512], "actor": actor})


class ImpalaSettings(ModelSettings):
    """The keys of `model=impala`: a stage of residual blocks for each entry of `channels`, then dense layers."""

    needs_images = True
    convolves = True

    channels: Annotated[Widths, Field(min_length=1)]
    blocks: Annotated[Count, Field(le=64)]
