"""Deep SARSA (Rummery and Niranjan 1994): the TD target takes the action that was really taken next.

It learns the value of the exploring policy. Its transitions come from a replay, so that is the policy of the
last `replay.capacity` steps; a capacity of `algo.train_every` keeps it to the rollout just collected. As in
DQN, the TD target comes from a target network.
"""

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.dqn import fit_q
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import QNetwork, Target
from rlrun.models.q_policy import QPolicy, make_selectors, select
from rlrun.ops.distributions import pick
from rlrun.ops.losses import td_loss
from rlrun.replay.base import Sample, require_replay
from rlrun.replay.uniform import UniformReplay
from rlrun.settings.off_policy import ValueSettings

NextStep = tuple[Tensor, Tensor, Tensor]  # the action taken [N], whether the episode ended first [N], noise [N, 1 + A]


def sarsa_value(target_q: Tensor, taken: Tensor, drawn: Tensor, episode_ended: Tensor) -> Tensor:
    """Return Q(s', a'), [N], from target_q [N, A]. No action follows a truncation, so there a' is the `drawn` one."""
    return pick(target_q, torch.where(episode_ended, drawn, taken))


class SARSA(OffPolicyAlgorithm[ValueSettings, *NextStep]):
    """Fits Q(s, a) to y = r + gamma Q_target(s', a'), where a' is the action that was taken next."""

    policy: QPolicy
    replay: UniformReplay

    def __init__(self, settings: ValueSettings, context: Context) -> None:
        super().__init__(settings, context, lookahead=1)
        require_replay(self.replay, UniformReplay, "SARSA, which reads the next action,")
        self.policy = self.make_policy().to(self.device)
        self.target_q = Target(self.policy.q)
        self.targets = [self.target_q]
        self.optimizer = context.optimizer({"critic": self.policy.q.parameters()})

    def make_critic(self) -> nn.Module:
        """Build the Q network, which maps normalised observations [N, ...] to [N, A]."""
        return QNetwork(self.context.model, self.context.actions.choices[0], dueling=self.settings.dueling)

    def make_policy(self) -> QPolicy:
        """Build the policy that acts on the values of `make_critic`'s network, which it holds as `q`."""
        context, selectors = self.context, make_selectors(self.settings, self.context.schedules)
        return QPolicy(context.model, self.make_critic(), context.actions.choices[0], *selectors)

    def next_value(self, batch: ReplayBatch, *inputs: *NextStep) -> Tensor:
        """Return Q_target(s', a'), [N]. After a truncation a' is sampled from the exploring policy."""
        taken, ended, noise = inputs
        q = self.policy.q(batch.next_obs)
        sampled = select(self.policy.selectors["explore"], q[None], allowed_actions(batch.next_obs), noise, None)
        return sarsa_value(self.target_q(batch.next_obs), taken, sampled, ended)

    def loss(self, batch: ReplayBatch, q: Tensor, error: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name: the weighted mean of huber(error), or of error^2.

        q: [N, A], the values of all actions. error: [N], y - Q(s, a).
        """
        return {"td": td_loss(error, batch.weight, self.settings.loss)}

    def update_inputs(self, sample: Sample) -> NextStep:
        store, steps, tensor = self.replay.store, self.settings.n_step, self.replay.tensor
        taken = store.column("action", sample.row + steps, sample.env)
        ended = np.logical_or.reduce(store.column("first", sample.row + np.arange(1, steps + 1)[:, None], sample.env))
        return tensor(taken), tensor(ended), tensor(self.policy.sample_noise(self.rng, len(taken)))

    def update(self, batch: ReplayBatch, *next_step: *NextStep) -> Tensor:
        with torch.no_grad():
            target = batch.reward + batch.discount * self.next_value(batch, *next_step)
        return fit_q(self, batch, target, self.settings.td_rate)
