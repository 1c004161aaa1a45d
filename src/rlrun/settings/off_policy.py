"""Settings of the algorithms that learn from transitions in a replay."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from rlrun.errors import Refusal
from rlrun.settings.algorithm import CadenceSettings, Supports
from rlrun.settings.backup import BackupSettings
from rlrun.settings.base import Count, Decay, Fraction, NonNegative, Number, PositiveCount, Scheduled, ScheduledFraction
from rlrun.settings.schedules import Schedule
from rlrun.settings.sde import SDESettings

if TYPE_CHECKING:
    from rlrun.settings.run import RunSettings

REPLAYS = ("uniform", "prioritized", "hindsight")

SingleSelectorName = Literal["greedy", "epsilon_greedy", "softmax"]
SelectorName = Literal["greedy", "epsilon_greedy", "softmax", "member", "adaptive_softmax", "tuned_softmax"]
Share = Annotated[Number, Field(gt=0, le=1)]
Members = Annotated[PositiveCount, Field(le=256)]


class OffPolicySettings(CadenceSettings):
    """The keys of every algorithm that learns from replayed transitions."""

    is_data_parallel = True

    batch_size: Annotated[PositiveCount, Field(le=2**20)]
    n_step: Annotated[PositiveCount, Field(le=100)]
    random_steps: Count
    target_every: PositiveCount | None
    tau: Share


class QSettings(OffPolicySettings):
    """The keys of every algorithm that replays transitions and acts on action values."""

    supports = Supports(actions=("discrete",), replays=REPLAYS, roles=())

    dueling: bool
    selector: SingleSelectorName
    epsilon: ScheduledFraction
    temperature: Scheduled
    eval_selector: SingleSelectorName | None
    eval_epsilon: Fraction
    eval_temperature: NonNegative

    def evaluates_greedily(self) -> bool | None:
        return None if self.eval_selector is None else self.eval_selector == "greedy"


class ValueSettings(QSettings):
    """The keys of `algo=sarsa`, which DQN has too."""

    # Not hindsight: the next action that SARSA learns from was chosen for the real goal.
    supports = Supports(actions=("discrete",), replays=("uniform", "prioritized"), roles=())

    loss: Literal["huber", "squared"]
    td_rate: Share


class DQNSettings(ValueSettings, BackupSettings):
    """The keys of `algo=dqn`."""

    supports = QSettings.supports


class EnsembleSettings(DQNSettings):
    """The keys of `algo=dqn_ensemble`."""

    supports = Supports(actions=("discrete",), replays=(*REPLAYS, "disagreement"), roles=())

    selector: SelectorName  # type: ignore[assignment]
    eval_selector: SelectorName | None  # type: ignore[assignment]
    members: Members
    mask_probability: Share
    own_minibatches: bool = False
    target_entropy_share: ScheduledFraction = Schedule.parse(0.5)
    temperature_rate: Share = 0.01

    @model_validator(mode="after")
    def _keys_suit_the_selectors(self) -> Self:
        if self.selector != "tuned_softmax":
            if self.eval_selector == "tuned_softmax":
                raise ValueError("algo.eval_selector=tuned_softmax needs algo.selector=tuned_softmax, which tunes it")
            for key in ("target_entropy_share", "temperature_rate"):
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise ValueError(f"algo.{key} has no effect without algo.selector=tuned_softmax")
        elif self.temperature.shape != "constant" or not self.temperature.peak:
            raise ValueError(
                "algo.temperature is where tuned_softmax starts, so it must be one number above 0. "
                "To explore less over time, give algo.target_entropy_share a schedule"
            )
        elif self.eval_selector == "tuned_softmax" and self.eval_temperature != 1:
            raise ValueError("algo.eval_temperature has no effect on tuned_softmax: use algo.eval_selector=softmax")
        return self

    def check_run(self, run: "RunSettings") -> None:
        super().check_run(run)
        if self.members == 1 and run.replay.registered_name == "disagreement":
            raise Refusal("replay=disagreement needs members that can disagree. Set algo.members to 2 or more.")

    def samples_per_update(self, num_envs: int) -> int:
        return self.batch_size * self.members ** (2 if self.own_minibatches else 1)


class QACSettings(OffPolicySettings):
    """The keys of `algo=qac`."""

    supports = Supports(actions=("discrete", "continuous"), replays=REPLAYS, unbounded_actions=False)

    entropy_coef: Scheduled
    action_samples: Annotated[PositiveCount, Field(ge=2, le=256)]
    log_std_init: Number
    on_policy_actor: bool = False


class TD3Settings(OffPolicySettings):
    """The keys of `algo=td3` and `algo=ddpg`."""

    supports = Supports(actions=("continuous",), replays=REPLAYS, unbounded_actions=False)

    critics: Members
    policy_delay: PositiveCount
    target_noise: NonNegative
    target_noise_clip: NonNegative
    noise: Literal["gaussian", "ornstein_uhlenbeck"]
    noise_std: Scheduled
    ou_theta: Share
    ou_dt: Share = 1.0


class SACSettings(OffPolicySettings, SDESettings):
    """The keys of `algo=sac`."""

    supports = Supports(
        actions=("discrete", "continuous"),
        replays=REPLAYS,
        roles=("actor", "critic", "temperature"),
        unbounded_actions=False,
    )
    only_for_sde = ("sde_steps", "log_std_init")

    critics: Annotated[Members, Field(ge=2)]
    temperature: NonNegative
    tune_temperature: bool
    target_entropy: Number | None
    target_entropy_share: Fraction
    log_std_init: Number = -3.0
    policy_delay: PositiveCount = 1
    actor_value: Literal["min", "mean"] = "min"
    critic_dropout: Decay = 0.0

    @model_validator(mode="after")
    def _tuning_needs_a_logarithm(self) -> Self:
        if self.tune_temperature and not self.temperature:
            raise ValueError("algo.temperature=0 cannot be tuned: start above 0, or set algo.tune_temperature=false")
        return self

    def roles_in_use(self) -> tuple[str, ...]:
        return self.supports.roles if self.tune_temperature else ("actor", "critic")
