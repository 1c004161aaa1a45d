"""Deep Q-learning (Mnih et al. 2015), alone or as an ensemble (Osband et al. 2016, arXiv 1602.04621).

Options: double Q-learning (van Hasselt et al. 2016), a dueling head (Wang et al. 2016) that is linear on the
torso's features rather than two streams, n-step returns without off-policy correction, and Munchausen's bonus
(Vieillard et al. 2020, arXiv 2007.14430), which of n steps only the first receives. An ensemble's members share
convolutions, if there are any, and nothing else; they have no prior networks.
"""

from typing import Protocol, cast

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms import ensemble, munchausen
from rlrun.algorithms.base import Context
from rlrun.algorithms.meter import Meter
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import QNetwork, Target
from rlrun.models.q_policy import QPolicy, disagreement, make_selectors
from rlrun.ops.distributions import mask_actions, pick
from rlrun.ops.losses import td_error, td_loss
from rlrun.optim.optimizer import Optimizer
from rlrun.replay.base import Sample, Transitions, require_replay
from rlrun.replay.uniform import UniformReplay
from rlrun.settings.off_policy import DQNSettings, EnsembleSettings


def greedy_value(choosing_q: Tensor, target_q: Tensor, allowed: Tensor | None = None) -> Tensor:
    """Return target_q(s, argmax_a choosing_q(s, a)), [..., N], over the allowed actions. Both are [..., N, A]."""
    return pick(target_q, mask_actions(choosing_q, allowed).argmax(-1))


class QLearner(Protocol):
    """What `fit_q` needs of an algorithm."""

    policy: QPolicy
    optimizer: Optimizer
    meter: Meter

    def loss(self, batch: ReplayBatch, q: Tensor, error: Tensor) -> dict[str, Tensor]: ...
    def minimize(self, optimizer: Optimizer, terms: dict[str, Tensor]) -> None: ...


def fit_q(learner: QLearner, batch: ReplayBatch, target: Tensor, td_rate: float) -> Tensor:
    """Take one gradient step of Q(s, a) towards the TD target [..., N]. Return the absolute TD errors, [N]."""
    q = learner.policy.q(batch.obs)
    q_taken = pick(q, batch.action)
    error = td_error(q_taken, target, td_rate)
    learner.meter.record("diagnostics", mean_q=q_taken.mean())
    if q.dim() == 3:
        learner.meter.record("diagnostics", uncertainty=disagreement(q.detach()).mean())
    learner.minimize(learner.optimizer, learner.loss(batch, q, error))
    return error.detach().abs().reshape(-1, error.shape[-1]).mean(0)


class DQN(OffPolicyAlgorithm[DQNSettings, *tuple[Tensor, ...]]):
    """Fits Q(s, a) to y = r + gamma max_a' Q_target(s', a'). It is `algo=dqn` and `algo=dqn_ensemble`.

    In an ensemble every value has a leading axis of `K` members, and each bootstraps from its own target network.
    """

    policy: QPolicy

    def __init__(self, settings: DQNSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.target_q = Target(self.policy.q)
        self.targets = [self.target_q]
        self.optimizer = context.optimizer({"critic": self.policy.q.parameters()})
        self.masks: np.ndarray | None = None
        if isinstance(settings, EnsembleSettings):
            self._set_up_ensemble(settings)

    def _set_up_ensemble(self, settings: EnsembleSettings) -> None:
        if settings.mask_probability < 1:
            # Which members learn from each slot of the replay: a transition keeps one mask while it is stored.
            slots = require_replay(self.replay, UniformReplay, "algo.mask_probability below 1").slot_count
            self.masks = self.rng.random((settings.members, slots), "f") < settings.mask_probability
        if settings.selector == "tuned_softmax":
            self.entropy_share = self.context.schedules.add("target_entropy_share", settings.target_entropy_share)

    def make_critic(self) -> nn.Module:
        """Build the Q network, which maps normalised observations [N, ...] to [N, A], or to [K, N, A]."""
        settings, (actions,) = self.settings, self.context.actions.choices
        members = settings.members if isinstance(settings, EnsembleSettings) else None
        return QNetwork(self.context.model, actions, dueling=settings.dueling, members=members)

    def make_policy(self) -> QPolicy:
        """Build the policy that acts on the values of `make_critic`'s network, which it holds as `q`."""
        context, selectors = self.context, make_selectors(self.settings, self.context.schedules)
        return QPolicy(context.model, self.make_critic(), context.actions.choices[0], *selectors)

    def next_value(self, batch: ReplayBatch, *_: object) -> Tensor:
        """Return Q_target(s', a*), [..., N]. The target network chooses a*, or with `double` the online one.

        With `munchausen` the choice is a softmax, and the value includes its entropy.
        """
        target_q = self.target_q(batch.next_obs)
        choosing_q = self.policy.q(batch.next_obs) if self.settings.double else target_q
        allowed = allowed_actions(batch.next_obs)
        if self.settings.munchausen:
            return munchausen.soft_value(choosing_q, target_q, allowed, self.settings)
        return greedy_value(choosing_q, target_q, allowed)

    def loss(self, batch: ReplayBatch, q: Tensor, error: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name: the weighted mean of huber(error), or of error^2.

        q: [..., N, A], the values of all actions. error: [..., N], y - Q(s, a).
        """
        return {"td": td_loss(error, batch.weight, self.settings.loss)}

    def update_inputs(self, sample: Sample) -> tuple[Tensor, ...]:
        """Return each member's weight on each transition, [K, N], unless all learn from all."""
        settings, mask = self.settings, None
        if self.masks is not None:
            mask = self.masks[:, cast(UniformReplay, self.replay).slots(sample.row, sample.env)]
        if isinstance(settings, EnsembleSettings) and settings.own_minibatches:
            dealt = ensemble.deal_minibatches(settings.members, settings.batch_size, self.rng)
            mask = dealt if mask is None else dealt * mask
        return () if mask is None else (self.replay.tensor(mask),)

    def update(self, batch: ReplayBatch, *masks: Tensor) -> Tensor:
        if masks:
            batch = batch._replace(weight=batch.weight * masks[0])
        with torch.no_grad():
            target = batch.reward + batch.discount * self.next_value(batch)
            if self.settings.munchausen:
                target = target + munchausen.bonus(self.target_q(batch.obs), batch, self.settings)
        return fit_q(self, batch, target, self.settings.td_rate)

    def _sample_replay(self) -> Sample:
        settings = self.settings
        if isinstance(settings, EnsembleSettings) and settings.own_minibatches:
            return self.replay.sample(settings.members * settings.batch_size)
        return super()._sample_replay()

    def _prepare_and_update(self, raw: Transitions, *masks: Tensor) -> Tensor:
        """What reads the members' values comes after `update`, so that it holds for a subclass's `update` too."""
        errors, settings = super()._prepare_and_update(raw, *masks), self.settings
        by_disagreement = self.context.replay_name == "disagreement"
        tunes = isinstance(settings, EnsembleSettings) and settings.selector == "tuned_softmax"
        if not (by_disagreement or tunes):
            return errors
        with torch.no_grad():
            q = self.policy.q(self.policy.normalizer(raw.obs))
            if tunes:
                self._tune_temperature(q.mean(0), allowed_actions(raw.obs))
        return disagreement(q) if by_disagreement else errors

    def _tune_temperature(self, q: Tensor, allowed: Tensor | None) -> None:
        log_temperature, rate = self.policy.log_temperature, cast(EnsembleSettings, self.settings).temperature_rate
        entropy = ensemble.softmax_entropy(q, allowed, log_temperature.exp())
        target = self.entropy_share * ensemble.uniform_entropy(q, allowed)
        entropy, target = self.context.ranks.average([entropy, target])
        log_temperature.copy_(ensemble.tuned_log_temperature(log_temperature, entropy, target, rate))
        self.meter.record("diagnostics", entropy=entropy, temperature=log_temperature.exp())
