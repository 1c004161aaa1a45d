"""The loop of the off-policy algorithms: store a rollout, update on sampled batches, and move the target networks."""

from abc import abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar, TypeVarTuple, cast

from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.cadence import LearnsInRounds, multiples_passed
from rlrun.interfaces import Metrics, State
from rlrun.models.q_networks import Target
from rlrun.ops.returns import discounts, n_step_return
from rlrun.replay.base import Sample, Transitions
from rlrun.rollout import Obs, Rollout
from rlrun.settings.off_policy import OffPolicySettings

S = TypeVar("S", bound=OffPolicySettings)
Extra = TypeVarTuple("Extra")  # the types of what `update` takes besides the batch


class ReplayBatch(NamedTuple):
    """`N` transitions as a loss reads them. The TD target is `reward + discount * V(next_obs)`."""

    obs: Obs  # [N, ...] normalised
    action: Tensor  # [N, ...]
    reward: Tensor  # [N] the discounted sum over up to n steps
    discount: Tensor  # [N] gamma^n, or 0 after a termination
    next_obs: Obs  # [N, ...] normalised
    weight: Tensor  # [N] importance weights


class OffPolicyAlgorithm(LearnsInRounds[S], Generic[S, *Extra]):
    """The base class of algorithms that learn from replayed transitions.

    A subclass sets `policy` and `targets`, and defines `update`. `lookahead` is how many steps beyond the n-step
    return a sampled window must hold.
    """

    targets: list[Target[Any]]

    def __init__(self, settings: S, context: Context, lookahead: int = 0) -> None:
        super().__init__(settings, context)
        self.replay = context.replay(window=settings.n_step + lookahead)
        self.target_updates = 0
        self._update = context.compile(self._prepare_and_update, f"{settings.name}'s update")
        self._move_targets = context.compile(self.move_targets, "the target networks' update")

    @abstractmethod
    def update(self, batch: ReplayBatch, *inputs: *Extra) -> Tensor:
        """Take one gradient step, and return each absolute TD error, [N]. `inputs` come from `update_inputs`."""

    def update_inputs(self, sample: Sample) -> tuple[*Extra]:
        """Return what `update` needs besides the batch, such as noise, which a compiled step cannot sample."""
        return cast("tuple[*Extra]", ())

    def targets_are_due(self) -> bool:
        """Whether the target networks move after this update. It is asked only when `target_every` is null."""
        return True

    @property
    def random_steps(self) -> int:
        return self.settings.random_steps

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings, before = self.settings, step - rollout.size * self.context.ranks.count
        self.replay.add(rollout)
        for _ in range(self.updates_due(rollout, step) if len(self.replay) else 0):
            self._update_from_replay()
        for _ in range(multiples_passed(settings.target_every, before, step) if settings.target_every else 0):
            self._count_and_move_targets()
        return {"count/target_updates": self.target_updates, "count/replay_size": len(self.replay)}

    def move_targets(self) -> None:
        """Move each target network: target <- (1 - tau) target + tau online."""
        for target in self.targets:
            target.soft_update(self.settings.tau)

    def start_from(self, state: State) -> None:
        super().start_from(state)
        for target in self.targets:
            target.soft_update(1.0)

    def _sample_replay(self) -> Sample:
        return self.replay.sample(self.settings.batch_size)

    def _update_from_replay(self) -> None:
        sample = self._sample_replay()
        errors = self._update(self.replay.transitions(sample, self.settings.n_step), *self.update_inputs(sample))
        self.replay.update(sample, errors)
        self.updates += 1
        if self.settings.target_every is None and self.targets_are_due():
            self._count_and_move_targets()

    def _count_and_move_targets(self) -> None:
        self._move_targets()
        self.target_updates += 1

    def _prepare_and_update(self, raw: Transitions, *inputs: *Extra) -> Tensor:
        return self.update(self._as_replay_batch(raw), *inputs)

    def _as_replay_batch(self, raw: Transitions) -> ReplayBatch:
        discount = discounts(raw.terminated, raw.truncated, self.settings.gamma)
        reward, bootstrap = n_step_return(self.reward_normalizer(raw.reward), discount)
        normalize = self.policy.normalizer
        return ReplayBatch(normalize(raw.obs), raw.action, reward, bootstrap, normalize(raw.next_obs), raw.weight)
