"""REINFORCE (Williams 1992): the policy gradient from the returns of whole episodes, with no critic.

Each action is weighted by the discounted rewards that followed it, without the further gamma^t of the discounted
objective, and the weights may be standardised over the batch. With no critic, a return ends at a time limit.
An episode that is under way during an update goes into the next batch, earlier steps and all.
"""

from torch import Tensor

from rlrun.algorithms.base import Algorithm, Context
from rlrun.errors import RunFailure
from rlrun.models.actor_critic import Actor
from rlrun.ops.distributions import Distribution
from rlrun.ops.losses import policy_gradient_loss
from rlrun.ops.returns import discounts, monte_carlo_returns
from rlrun.ops.statistics import standardize
from rlrun.replay.whole_episodes import Steps, WholeEpisodes
from rlrun.rollout import Rollout
from rlrun.settings.on_policy import ReinforceSettings


class Reinforce(Algorithm[ReinforceSettings]):
    """Takes one gradient step on every `episodes_per_update` finished episodes."""

    policy: Actor

    def __init__(self, settings: ReinforceSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.optimizer = context.optimizer({"actor": self.policy.parameters()})
        self.entropy_coef = context.schedules.add("entropy_coef", settings.entropy_coef)
        self.episodes = WholeEpisodes(context.num_envs, self.device)

    def make_policy(self) -> Actor:
        """Build the actor: a Gaussian for continuous actions, or a softmax for discrete ones."""
        return Actor(self.context.model, self.context.actions, self.settings.log_std_init)

    def loss(self, pi: Distribution, action: Tensor, returns: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name: -mean G log pi(a|s) - c_H mean H(pi), for the returns G [N]."""
        weight = standardize(returns) if self.settings.normalize_returns else returns
        entropy = pi.entropy().mean()
        self.meter.record("diagnostics", entropy=entropy)
        return {"policy": policy_gradient_loss(pi.log_prob(action), weight), "entropy": -self.entropy_coef * entropy}

    def update(self, steps: Steps) -> None:
        """Take one gradient step on whole episodes. It is not compiled, because their length differs every time."""
        discount = discounts(steps.terminated, steps.truncated, self.settings.gamma)
        returns = monte_carlo_returns(self.reward_normalizer(steps.reward), discount)
        pi = self.policy.distribution(self.policy.torso(self.policy.normalizer(steps.obs)), steps.obs)
        self.minimize(self.optimizer, self.loss(pi, steps.action, returns))

    def learn(self, rollout: Rollout, step: int) -> None:
        self.episodes.add(rollout)
        if self.episodes.longest_unfinished() > self.settings.longest_episode:
            raise RunFailure(
                f"An episode has run past algo.longest_episode={self.settings.longest_episode} steps, and "
                f"algo={self.settings.name} learns only from those that end. Set env.max_episode_steps, raise "
                "algo.longest_episode, or use algo=vpg."
            )
        if len(self.episodes) >= self.settings.episodes_per_update:
            self.update(self.episodes.take())
            self.updates += 1
