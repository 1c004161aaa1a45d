"""Settings of the policy-gradient algorithms."""

from typing import Literal, Self

from pydantic import model_validator

from rlrun.settings.algorithm import WITH_MIXED_ACTIONS, AlgorithmSettings, Supports
from rlrun.settings.base import Count, Decay, Fraction, NonNegative, Number, Positive, PositiveCount, Scheduled
from rlrun.settings.sde import SDESettings


class PolicyGradientSettings(AlgorithmSettings):
    """The keys of every policy-gradient algorithm that learns from rollouts."""

    rollout_steps: PositiveCount
    entropy_coef: Scheduled

    def samples_per_update(self, num_envs: int) -> int:
        return int(getattr(self, "batch_size", self.rollout_steps * num_envs))


class ReinforceSettings(PolicyGradientSettings):
    """The keys of `algo=reinforce`."""

    supports = Supports(WITH_MIXED_ACTIONS, roles=())

    episodes_per_update: PositiveCount
    longest_episode: PositiveCount
    normalize_returns: bool
    log_std_init: Number


class ActorCriticSettings(PolicyGradientSettings):
    """The keys of every algorithm that estimates advantages with a state-value critic."""

    keeps_steps = False

    gae_lambda: Fraction
    normalize_advantages: bool
    log_std_init: Number


class SharingSettings(AlgorithmSettings):
    """The keys of an algorithm whose actor and critic may share a torso, so that their losses are added."""

    shared: bool
    value_coef: NonNegative

    def roles_in_use(self) -> tuple[str, ...]:
        return () if self.shared else ("actor", "critic")

    def require_separate_critic(self, critic_epochs: int | None, actor_epochs: int | str) -> Self:
        """Raise ValueError if a critic that shares its torso is to take another number of passes than the actor."""
        if self.shared and critic_epochs not in (None, actor_epochs):
            raise ValueError(f"algo.critic_epochs={critic_epochs} needs a separate critic: set algo.shared=false")
        return self


class PPOSettings(ActorCriticSettings, SharingSettings, SDESettings):
    """The keys of `algo=ppo`."""

    supports = Supports(WITH_MIXED_ACTIONS, recurrent=True)
    is_data_parallel = True

    batch_size: PositiveCount
    rollout_steps: PositiveCount | Literal["auto"]  # type: ignore[assignment]
    epochs: PositiveCount | Literal["auto"]
    critic_epochs: PositiveCount | None
    clip: Scheduled
    value_clip: Scheduled | None
    target_kl: Positive | None
    sde_steps: PositiveCount | None = 4

    def auto_values(self, has_images: bool) -> dict[str, object]:
        # A pass through convolutions is costly, so they take fewer passes over fresher steps.
        return {"rollout_steps": 512, "epochs": 4} if has_images else {"rollout_steps": 2048, "epochs": 10}

    @model_validator(mode="after")
    def _own_passes_need_own_network(self) -> Self:
        return self.require_separate_critic(self.critic_epochs, self.epochs)


class A2CSettings(ActorCriticSettings, SharingSettings):
    """The keys of `algo=a2c` and `algo=vpg`."""

    supports = Supports(WITH_MIXED_ACTIONS, recurrent=True)
    is_data_parallel = True

    critic_epochs: PositiveCount
    sequence_steps: PositiveCount

    @model_validator(mode="after")
    def _own_passes_need_own_network(self) -> Self:
        return self.require_separate_critic(self.critic_epochs, 1)


class SILSettings(A2CSettings):
    """The keys of `algo=sil`."""

    supports = Supports(WITH_MIXED_ACTIONS, replays=("prioritized",), recurrent=True)
    keeps_steps = True

    batch_size: PositiveCount
    imitation_updates: Count
    imitation_coef: NonNegative
    imitation_value_coef: NonNegative
    imitation_clip: Positive | None


class TRPOSettings(ActorCriticSettings):
    """The keys of `algo=trpo`."""

    supports = Supports(WITH_MIXED_ACTIONS, without_optimizer=("actor",))
    allows_bfloat16 = False  # Conjugate gradients amplify its rounding.

    max_kl: Positive
    cg_steps: PositiveCount
    damping: NonNegative
    fisher_stride: PositiveCount
    line_search_steps: PositiveCount
    line_search_shrink: Decay
    acceptance_ratio: Decay
    batch_size: PositiveCount
    critic_epochs: PositiveCount


class ACKTRSettings(ActorCriticSettings, SharingSettings):
    """The keys of `algo=acktr`."""

    supports = Supports(WITH_MIXED_ACTIONS, optimizers=("sgd",))
    allows_bfloat16 = False  # The Fisher factors are too ill-conditioned for it.

    max_kl: Positive
    critic_max_kl: Positive | None
    damping: Positive
    statistics_decay: Decay
    invert_every: PositiveCount

    @model_validator(mode="after")
    def _own_region_needs_own_network(self) -> Self:
        if self.shared and self.critic_max_kl is not None:
            raise ValueError(f"algo.critic_max_kl={self.critic_max_kl} needs a separate critic: set algo.shared=false")
        return self


class ACERSettings(PolicyGradientSettings, SharingSettings):
    """The keys of `algo=acer`."""

    supports = Supports(actions=("discrete",), replays=("uniform",))
    is_data_parallel = True

    replay_ratio: NonNegative
    poisson: bool
    learning_starts: Count
    rho_cap: Positive
    retrace_cap: Positive
    trust_region: Positive | None
    average_decay: Decay
