"""Settings of the algorithms that learn from transitions in a replay."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rlrun.settings.algorithm import CadenceSettings, Supports
from rlrun.settings.backup import BackupSettings
from rlrun.settings.base import Count, Decay, Fraction, NonNegative, Number, PositiveCount, Scheduled, ScheduledFraction
from rlrun.settings.sde import SDESettings

REPLAYS = ("uniform", "prioritized", "hindsight")

SingleSelectorName = Literal["greedy", "epsilon_greedy", "softmax"]
SelectorName = Literal["greedy", "epsilon_greedy", "softmax", "member", "adaptive_softmax"]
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

    selector: SelectorName  # type: ignore[assignment]
    eval_selector: SelectorName | None  # type: ignore[assignment]
    members: Members
    mask_probability: Share

    def samples_per_update(self, num_envs: int) -> int:
        return self.batch_size * self.members


class QACSettings(OffPolicySettings):
    """The keys of `algo=qac`."""

    supports = Supports(actions=("discrete", "continuous"), replays=REPLAYS, unbounded_actions=False)

    entropy_coef: Scheduled
    action_samples: Annotated[PositiveCount, Field(ge=2, le=256)]
    log_std_init: Number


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
