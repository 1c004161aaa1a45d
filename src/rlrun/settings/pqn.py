"""Settings of `algo=pqn`."""

from rlrun.settings.algorithm import AlgorithmSettings, Supports
from rlrun.settings.base import Fraction, PositiveCount, ScheduledFraction


class PQNSettings(AlgorithmSettings):
    """The keys of `algo=pqn`."""

    supports = Supports(actions=("discrete",), roles=())
    keeps_steps = False

    q_lambda: Fraction
    rollout_steps: PositiveCount
    batch_size: PositiveCount
    epochs: PositiveCount
    epsilon: ScheduledFraction
    eval_epsilon: Fraction
