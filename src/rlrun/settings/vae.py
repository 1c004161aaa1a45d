"""Settings of the variational autoencoder."""

from typing import Annotated, Literal

from pydantic import Field

from rlrun.settings.algorithm import CadenceSettings, Supports
from rlrun.settings.base import Positive, PositiveCount, Scheduled
from rlrun.settings.model import Width


class VAESettings(CadenceSettings):
    supports = Supports(replays=("uniform",), models=("auto", "cnn"), roles=(), learns_policy=False)

    collect_with: str | None
    predict: Literal["frame", "next_frame"]
    latent_size: Width
    batch_norm: bool
    loss: Literal["none", "beta", "capacity"]
    beta: Scheduled
    capacity: Scheduled
    pixel_std: Positive
    batch_size: Annotated[PositiveCount, Field(ge=2, le=2**16)]
    held_out_frames: Annotated[PositiveCount, Field(le=2**16)]
