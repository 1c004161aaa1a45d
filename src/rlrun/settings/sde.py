"""The keys of generalised state-dependent exploration, gSDE."""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from rlrun.errors import Refusal
from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.settings.base import PositiveCount

_FEWEST_HELD_STEPS = 8  # the paper's for SAC, whose rollouts are often one step long


class SDESettings(AlgorithmSettings):
    """The keys of an algorithm that can explore with gSDE."""

    only_for_sde: ClassVar[tuple[str, ...]] = ("sde_steps",)  # the keys that have no other use

    sde: bool = False
    sde_steps: PositiveCount | None = None

    @model_validator(mode="after")
    def _its_keys_need_sde(self) -> Self:
        for key in () if self.sde else self.only_for_sde:
            if (value := getattr(self, key)) != (usual := type(self).model_fields[key].default):
                raise ValueError(
                    f"algo.{key}={'null' if value is None else value} has no effect without gSDE: "
                    f"set algo.sde=true, or algo.{key}={'null' if usual is None else usual}"
                )
        return self

    def needs_continuous_actions(self) -> str | None:
        return "algo.sde" if self.sde else None

    def check_built(self, algorithm: Any) -> None:
        if self.sde and algorithm.policy.noise_steps != self.held_steps(algorithm.rollout_steps):
            raise Refusal(
                f"algo.sde=true has no effect: {type(algorithm).__name__} builds a {type(algorithm.policy).__name__}, "
                "which has no gSDE. Set algo.sde=false, or call super().make_policy()."
            )

    def held_steps(self, rollout_steps: int) -> int:
        """For how many of its steps each env keeps its noise."""
        return self.sde_steps or max(rollout_steps, _FEWEST_HELD_STEPS)
