"""Settings of how the DQN family backs a value up from the next state."""

from typing import Self

from pydantic import model_validator

from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.settings.base import Fraction, Positive

_MUNCHAUSEN_KEYS = ("munchausen_alpha", "munchausen_temperature", "munchausen_clip")


class BackupSettings(AlgorithmSettings):
    """The keys of double Q-learning and of Munchausen RL."""

    double: bool
    munchausen: bool = False
    munchausen_alpha: Fraction = 0.9
    munchausen_temperature: Positive = 0.03
    munchausen_clip: Positive = 1.0

    @model_validator(mode="after")
    def _munchausen_keys_need_munchausen(self) -> Self:
        for key in () if self.munchausen else _MUNCHAUSEN_KEYS:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"algo.{key}={getattr(self, key)} has no effect. Set algo.munchausen=true, or drop it")
        return self
