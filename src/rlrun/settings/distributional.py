"""Settings of the algorithms that learn the distribution of each action's return."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rlrun.errors import Refusal
from rlrun.settings.backup import BackupSettings
from rlrun.settings.base import Number, Positive, PositiveCount, ScheduledFraction
from rlrun.settings.model import Width, Widths
from rlrun.settings.off_policy import QSettings

Points = Annotated[PositiveCount, Field(le=1024)]  # A loss compares every pair of them.


class DistributionalSettings(QSettings, BackupSettings):
    """The keys that QR-DQN, IQN and Rainbow have in common."""

    head_hidden: Widths


class QRDQNSettings(DistributionalSettings):
    """The keys of `algo=qrdqn`."""

    quantiles: Points


class IQNSettings(DistributionalSettings):
    """The keys of `algo=iqn`."""

    quantiles: Points
    target_quantiles: Points
    acting_quantiles: Points
    cosines: Width

    def samples_per_update(self, num_envs: int) -> int:
        return self.batch_size * self.quantiles


class RainbowSettings(DistributionalSettings):
    """The keys of `algo=rainbow`."""

    distributional: bool
    atoms: Annotated[Points, Field(ge=2)]
    v_min: Number
    v_max: Number
    noisy: bool
    noisy_std: Positive
    epsilon: ScheduledFraction | None  # type: ignore[assignment]

    @model_validator(mode="after")
    def _the_support_has_a_width(self) -> Self:
        if self.v_min >= self.v_max:
            raise ValueError(f"algo.v_min={self.v_min:g} must be below algo.v_max={self.v_max:g}")
        return self

    def check_built(self, algorithm: Any) -> None:
        if self.noisy and not hasattr(critic := algorithm.policy.q, "sample_noise"):
            raise Refusal(
                f"algo.noisy=true has no effect, so nothing would explore: {type(algorithm).__name__} builds a "
                f"{type(critic).__name__}, which has no method sample_noise. Set algo.noisy=false."
            )
