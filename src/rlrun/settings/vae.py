"""Settings of the variational autoencoder."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rlrun.settings.algorithm import CadenceSettings, Supports
from rlrun.settings.base import Positive, PositiveCount, Scheduled
from rlrun.settings.model import Width
from rlrun.settings.score import Score

HELD_OUT_ERROR = Score(
    key="held_out_error",
    description="the last held-out error",
    metric="eval/error",
    lower_is_better=True,
    curves={"diagnostics/error": "training", "eval/error": "held out", "eval/mean_frame_error": "the mean frame"},
    unit="squared error a frame",
)


class VAESettings(CadenceSettings):
    """The keys of `algo=vae`, with the evaluator and the score that take the place of a return."""

    supports = Supports(replays=("uniform",), models=("auto", "cnn"), roles=(), learns_policy=False)
    evaluator_factory = "rlrun.training.held_out.build_held_out_evaluator"
    scored_by = HELD_OUT_ERROR
    takes_one_image = True
    provides_encoder = True

    collect_with: str | None
    predict: Literal["frame", "next_frame"]
    backdrop: Literal["mean_frame", "last_frame"] = "mean_frame"
    latent_size: Width
    spatial: bool = False
    subtract_mean: bool = False
    batch_norm: bool
    loss: Literal["none", "beta", "capacity"]
    beta: Scheduled
    capacity: Scheduled
    pixel_std: Positive
    batch_size: Annotated[PositiveCount, Field(ge=2, le=2**16)]
    held_out_frames: Annotated[PositiveCount, Field(le=2**16)]

    @model_validator(mode="after")
    def _backdrop_is_not_the_answer(self) -> Self:
        if self.backdrop == "last_frame" and self.predict == "frame":
            raise ValueError(
                "algo.backdrop=last_frame leaves nothing to learn. Set algo.predict=next_frame, or "
                "algo.backdrop=mean_frame"
            )
        return self

    def behavior_policy_source(self) -> str | None:
        return self.collect_with
