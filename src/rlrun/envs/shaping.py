"""The rules of `env.life_loss` and `env.clip_reward`. They change what is learned from, never a reported return."""

import math
from typing import Any


def lost_life(lives_before: Any, lives: Any) -> Any:
    """Whether a life other than the last was lost, for two counts or for two arrays of counts.

    The last life ends with the game, which some games put off for a few steps.
    """
    return (lives > 0) & (lives < lives_before)


def clip_reward(reward: float) -> float:
    """The reward's sign. NaN and infinity are kept, so that the run still reports them."""
    return math.copysign(1.0, reward) if reward and math.isfinite(reward) else reward
