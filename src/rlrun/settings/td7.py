"""Settings of `algo=td7`, and of `replay=lap`, from which it learns."""

from typing import Self

from pydantic import model_validator

from rlrun.settings.algorithm import Supports
from rlrun.settings.base import Count, Fraction, NonNegative, PositiveCount, Scheduled
from rlrun.settings.model import Width
from rlrun.settings.off_policy import REPLAYS, OffPolicySettings
from rlrun.settings.replay import PrioritizedSettings


class TD7Settings(OffPolicySettings):
    """The keys of `algo=td7`."""

    supports = Supports(actions=("continuous",), replays=("lap", *REPLAYS), unbounded_actions=False)

    embedding_size: Width
    policy_delay: PositiveCount
    target_delay: PositiveCount
    target_noise: NonNegative
    target_noise_clip: NonNegative
    noise_std: Scheduled
    keep_policy: bool
    trial_episodes: PositiveCount
    long_trials_after: Count
    record_decay: Fraction
    longest_episode: PositiveCount

    @model_validator(mode="after")
    def _targets_move_by_updates(self) -> Self:
        if self.target_every is not None:
            raise ValueError(
                f"algo.target_every={self.target_every} counts steps, and TD7 moves its target networks by its count "
                "of updates. Set algo.target_delay instead"
            )
        return self


class LAPSettings(PrioritizedSettings):
    """The keys of `replay=lap`."""

    refresh_every: PositiveCount
