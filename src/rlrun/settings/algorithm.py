"""What the settings of every algorithm have in common."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from rlrun.settings.base import Count, Fraction, PositiveCount, ReplaceablePart
from rlrun.settings.model import DefaultModel
from rlrun.settings.score import MEAN_RETURN, Score

if TYPE_CHECKING:
    from rlrun.settings.run import RunSettings

ALL_ACTIONS = ("discrete", "multi_discrete", "continuous")
WITH_MIXED_ACTIONS = (*ALL_ACTIONS, "mixed")  # Dict and Tuple spaces too, which an algorithm must ask for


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
    learns_policy: bool = True  # if not, it cannot be played or exported, and needs an evaluator of its own
    offline: bool = False  # whether it learns from `data` alone, so that `steps` counts its updates


class AlgorithmSettings(ReplaceablePart):
    """The base class of an algorithm's settings: its config keys, and what rlrun must know before torch loads."""

    supports: ClassVar[Supports] = Supports()
    # The import path of a callable from an `EvaluationContext` to an `Evaluator`. It is a path, as it loads torch.
    evaluator_factory: ClassVar[str] = "rlrun.training.policy_evaluator.build_policy_evaluator"
    scored_by: ClassVar[Score] = MEAN_RETURN
    keeps_steps: ClassVar[bool] = True  # whether it joins rollouts up, so that each must follow on from the last
    sees_state: ClassVar[bool] = False  # whether its critic takes the global state of an env of several agents
    takes_one_image: ClassVar[bool] = False  # whether the observation must hold exactly one image
    provides_encoder: ClassVar[bool] = False  # whether its policy is an `EncoderProvider`, for `model.source`
    is_data_parallel: ClassVar[bool] = False  # whether all `processes` would take the same gradient steps
    allows_bfloat16: ClassVar[bool] = True

    gamma: Fraction
    default_model: DefaultModel

    def check_run(self, run: "RunSettings") -> None:
        """Raise a `Refusal` if the rest of the config does not suit this algorithm. Nothing has been built yet."""

    def needs_continuous_actions(self) -> str | None:
        """The key of an option that is on and works only with continuous actions, if there is one."""
        return None

    def check_built(self, algorithm: Any) -> None:
        """Raise a `Refusal` if the algorithm that was built, which may be a user's subclass, ignores a setting."""

    def behavior_policy_source(self) -> str | None:
        """The run whose last policy acts in the envs instead of the algorithm's own, if there is one.

        To offer that, declare the key `collect_with` and return it: rlrun resolves that key to a run's folder.
        """
        return None

    def roles_in_use(self) -> tuple[str, ...]:
        """The networks that can have a model and an optimizer of their own."""
        return self.supports.roles

    def evaluates_greedily(self) -> bool | None:
        """What `eval.greedy=auto` means, if the algorithm's own settings decide that."""
        return None

    def auto_values(self, has_images: bool) -> dict[str, object]:
        """What each of this algorithm's keys that may say `auto` then means."""
        return {}

    def with_auto_values(self, has_images: bool) -> Self:
        """These settings with `auto_values` in place of each `auto`."""
        return self.with_auto_filled(self.auto_values(has_images))

    def samples_per_update(self, num_envs: int) -> int:
        """The number of samples in one update, from which `threads=auto` is chosen."""
        return int(getattr(self, "batch_size", num_envs))


class CadenceSettings(AlgorithmSettings):
    """The settings of an algorithm that does `gradient_steps` updates every `train_every` steps, from a replay."""

    learning_starts: Count
    train_every: PositiveCount
    gradient_steps: PositiveCount
