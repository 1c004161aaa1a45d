"""Settings of the algorithms that learn from recorded data alone."""

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal

from rlrun.errors import Refusal
from rlrun.settings.algorithm import WITH_MIXED_ACTIONS, Supports
from rlrun.settings.base import Fraction, NonNegative, Positive
from rlrun.settings.off_policy import REPLAYS, Members, OffPolicySettings, TD3Settings
from rlrun.settings.score import MEAN_RETURN

if TYPE_CHECKING:
    from rlrun.settings.run import RunSettings

# A key that an offline algorithm has no use for is declared a `ClassVar` here, so that setting it is refused.
# mypy: disable-error-code="misc"


class OfflineSettings(OffPolicySettings):
    """The keys of every algorithm that learns from `data` and steps no env."""

    supports = Supports(replays=REPLAYS, offline=True)
    scored_by = replace(MEAN_RETURN, metric="eval/return")  # There are no training episodes to plot.
    is_data_parallel = False

    learning_starts: ClassVar[int] = 0
    random_steps: ClassVar[int] = 0
    train_every: ClassVar[int] = 1
    gradient_steps: ClassVar[int] = 1
    target_every: ClassVar[None] = None

    def check_run(self, run: "RunSettings") -> None:
        algo = f"algo={self.name}"
        if run.data is None:
            raise Refusal(f"{algo} needs data=...: a Minari data set's id or folder, or a run that has a replay.")
        if run.env.num_envs > 1:
            raise Refusal(
                f"env.num_envs={run.env.num_envs} has no effect: {algo} steps no env as it learns. "
                "Drop it, or set eval.num_envs."
            )
        for key in ("episodes", "reward"):
            if (limit := getattr(run.stop, key)) is not None:
                raise Refusal(f"stop.{key}={limit} is never reached: {algo} plays no training episodes. Drop it.")


class BCSettings(OfflineSettings):
    """The keys of `algo=bc`."""

    supports = Supports(actions=WITH_MIXED_ACTIONS, replays=("uniform",), roles=("actor",), offline=True)

    gamma: ClassVar[float] = 0.0
    n_step: ClassVar[int] = 1
    tau: ClassVar[float] = 1.0

    loss: Literal["likelihood", "squared"]


class TD3BCSettings(OfflineSettings, TD3Settings):
    """The keys of `algo=td3_bc`."""

    supports = Supports(actions=("continuous",), replays=REPLAYS, unbounded_actions=False, offline=True)

    noise: ClassVar[Literal["gaussian"]] = "gaussian"
    ou_theta: ClassVar[float] = 1.0
    ou_dt: ClassVar[float] = 1.0

    alpha: NonNegative


class IQLSettings(OfflineSettings):
    """The keys of `algo=iql`."""

    supports = Supports(actions=("discrete", "continuous"), replays=REPLAYS, unbounded_actions=False, offline=True)

    critics: Members
    expectile: Fraction
    beta: NonNegative
    max_weight: Positive
    return_range: Positive | None
