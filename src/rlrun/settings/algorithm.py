"""What the settings of every algorithm have in common."""

from dataclasses import dataclass
from typing import ClassVar

from rlrun.settings.base import Count, Fraction, PositiveCount, ReplaceablePart
from rlrun.settings.model import DefaultModel

ALL_ACTIONS = ("discrete", "multi_discrete", "continuous")


@dataclass(frozen=True)
class Supports:
    """What an algorithm can be paired with. Any other pairing is refused before a run starts."""

    actions: tuple[str, ...] = ALL_ACTIONS
    replays: tuple[str, ...] = ("none",)
    optimizers: tuple[str, ...] | None = None  # None is any
    roles: tuple[str, ...] = ("actor", "critic")
    without_optimizer: tuple[str, ...] = ()  # roles whose networks are moved by other means
    recurrent: bool = False
    action_masks: bool = True
    unbounded_actions: bool = True
    models: tuple[str, ...] | None = None  # None is any
    learns_policy: bool = True  # if not, it is a `Predictor` of the env's one image


class AlgorithmSettings(ReplaceablePart):
    supports: ClassVar[Supports] = Supports()

    gamma: Fraction
    default_model: DefaultModel

    def roles_in_use(self) -> tuple[str, ...]:
        """The networks that can have a model and an optimizer of their own."""
        return self.supports.roles

    def evaluates_greedily(self) -> bool | None:
        """What `eval.greedy=auto` means, if the algorithm's own settings decide that."""
        return None

    def samples_per_update(self, num_envs: int) -> int:
        """The rows that one update pushes through the networks, from which the thread count is chosen."""
        return int(getattr(self, "batch_size", num_envs))


class CadenceSettings(AlgorithmSettings):
    """Of an algorithm that learns from a replay in rounds."""

    learning_starts: Count
    train_every: PositiveCount
    gradient_steps: PositiveCount
