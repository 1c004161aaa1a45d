"""Settings of the algorithms that learn from the rollout just collected."""

from typing import Self

from pydantic import model_validator

from rlrun.settings.algorithm import AlgorithmSettings, Supports
from rlrun.settings.base import Fraction, NonNegative, Number, Positive, PositiveCount, Scheduled


class ActorCriticSettings(AlgorithmSettings):
    rollout_steps: PositiveCount
    gae_lambda: Fraction
    normalize_advantages: bool
    entropy_coef: Scheduled
    log_std_init: Number


class PPOSettings(ActorCriticSettings):
    supports = Supports(recurrent=True)

    batch_size: PositiveCount
    epochs: PositiveCount
    critic_epochs: PositiveCount | None
    clip: Scheduled
    value_clip: Scheduled | None
    value_coef: NonNegative
    target_kl: Positive | None
    shared: bool

    @model_validator(mode="after")
    def _own_passes_need_own_network(self) -> Self:
        if self.shared and self.critic_epochs not in (None, self.epochs):
            raise ValueError(f"algo.critic_epochs={self.critic_epochs} needs a separate critic: set algo.shared=false")
        return self

    def roles_in_use(self) -> tuple[str, ...]:
        return () if self.shared else ("actor", "critic")
