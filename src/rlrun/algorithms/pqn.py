"""Parallelised Q-Network (Gallici et al. 2025, arXiv 2407.04811): Q(lambda) with no replay and no target network.

Layer norm keeps it stable, so `algo=pqn` sets `model.layer_norm=all`. As in the paper, traces are not cut at
exploring actions. Unlike in its code, a time limit bootstraps from the episode's final observation, and there is no
option of batch norm on the input: `env.normalize_obs` takes its place.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Algorithm, Context
from rlrun.devices import upload
from rlrun.interfaces import Decision, Mode
from rlrun.models.inputs import allowed_actions
from rlrun.models.q_networks import QNetwork
from rlrun.models.q_policy import QPolicy, Selector, select
from rlrun.ops.distributions import mask_actions, pick
from rlrun.ops.returns import Discounts, discounted_sum, discounts, next_values
from rlrun.ops.statistics import explained_variance
from rlrun.rollout import Obs, Rollout, map_obs
from rlrun.settings.pqn import PQNSettings


def lambda_returns(reward: Tensor, next_value: Tensor, discount: Discounts, q_lambda: float) -> Tensor:
    """Return Peng's Q(lambda) targets, G_t = r_t + gamma ((1 - lambda) v_(t+1) + lambda G_(t+1)). All are [T, B].

    `next_value` is v_(t+1) = max_a Q(s_(t+1), a). Where the episode or the rollout ends, it stands in for G_(t+1).
    """
    trace = q_lambda * discount.trace
    trace[-1] = 0
    return discounted_sum(reward + (discount.bootstrap - trace) * next_value, trace)


def regression_loss(error: Tensor) -> Tensor:
    """Return mean (G - Q(s, a))^2 / 2, from the errors G - Q(s, a)."""
    return 0.5 * error.square().mean()


class PQNBatch(NamedTuple):
    """`N` steps of a rollout, as PQN's loss reads them."""

    obs: Obs  # [N, ...] raw
    action: Tensor  # [N]
    target: Tensor  # [N] the lambda return

    def take(self, index: Tensor) -> "PQNBatch":
        """Return the minibatch of the steps numbered `index`."""
        obs = {key: entry.index_select(0, index) for key, entry in self.obs.items()}
        return PQNBatch(obs, self.action.index_select(0, index), self.target.index_select(0, index))


class PQNPolicy(QPolicy):
    """Records max_a Q(s, a) as it acts, which spares the targets a second pass over the rollout."""

    def allowed_q(self, obs: Obs) -> Tensor:
        """Return Q [N, A] at raw observations [N, ...], with any forbidden action far below the others."""
        return mask_actions(self.q(self.normalizer(obs)), allowed_actions(obs))

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        q = self.allowed_q(obs)
        if mode == "greedy":
            return Decision(q.argmax(-1), None, {})
        action = select(self.selectors[mode], q[None], allowed_actions(obs), noise, None)
        return Decision(action, None, {"value": q.amax(-1)})


class PQN(Algorithm[PQNSettings]):
    """Computes the lambda returns of each rollout once, and fits Q(s, a) to them in several epochs of minibatches."""

    policy: PQNPolicy

    def __init__(self, settings: PQNSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.optimizer = context.optimizer({"critic": self.policy.q.parameters()})
        self._update = context.compile(self.update, "PQN's update")

    def make_critic(self) -> nn.Module:
        """Build the Q network, which maps normalised observations [N, ...] to [N, A]."""
        return QNetwork(self.context.model, self.context.actions.choices[0])

    def make_policy(self) -> PQNPolicy:
        """Build the policy that is epsilon-greedy on `make_critic`'s network, which it holds as `q`."""
        settings, context = self.settings, self.context
        exploring = Selector("epsilon_greedy", context.schedules.add("epsilon", settings.epsilon))
        evaluating = Selector("epsilon_greedy", settings.eval_epsilon)
        return PQNPolicy(context.model, self.make_critic(), context.actions.choices[0], exploring, evaluating)

    @torch.no_grad()
    def td_targets(self, rollout: Rollout) -> Tensor:
        """Return the targets of Q(s, a) for each step of a rollout, [T, B]."""
        newest = self.policy.allowed_q(map_obs(rollout.obs, -1)).amax(-1)
        following = torch.cat([rollout.extras["value"][1:], newest[None]])
        at_limit, final = torch.zeros_like(following), rollout.final_obs
        if rollout.may_be_truncated:
            at_limit[final.time, final.env] = self.policy.allowed_q(final.obs).amax(-1)
        next_value = next_values(following, at_limit, rollout.truncated)
        discount = discounts(rollout.terminated, rollout.truncated, self.settings.gamma)
        return lambda_returns(self.reward_normalizer(rollout.reward), next_value, discount, self.settings.q_lambda)

    def loss(self, batch: PQNBatch, q: Tensor, error: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name. q: [N, A], the values of all actions. error: [N], G - Q(s, a)."""
        return {"td": regression_loss(error)}

    def update(self, steps: PQNBatch, index: Tensor) -> None:
        """Take one gradient step on the minibatch of the steps numbered `index`."""
        batch = steps.take(index)
        q = self.policy.q(self.policy.normalizer(batch.obs))
        q_taken = pick(q, batch.action)
        self.meter.record("diagnostics", mean_q=q_taken)
        self.minimize(self.optimizer, self.loss(batch, q, batch.target - q_taken))

    def learn(self, rollout: Rollout, step: int) -> None:
        target = self.td_targets(rollout)
        self.meter.record("diagnostics", explained_variance=explained_variance(rollout.extras["value"], target))
        obs = {key: entry[:-1].flatten(0, 1) for key, entry in rollout.obs.items()}
        steps = PQNBatch(obs, rollout.action.flatten(), target.flatten())
        for _ in range(self.settings.epochs):
            order = upload(self.rng.permutation(rollout.size), self.device)
            for index in order.split(self.settings.batch_size):
                self._update(steps, index)
                self.updates += 1
