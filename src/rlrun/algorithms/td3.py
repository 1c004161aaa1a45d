"""Twin Delayed DDPG (Fujimoto et al. 2018, arXiv 1802.09477).

With one critic, no delay and no target noise it is DDPG (Lillicrap et al. 2016), with the action entering the
critic's first layer, no batch norm, and Gaussian noise by default. Actions and noise are measured where the env's
bounds are -1 and 1.
"""

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.bounded_actors import DeterministicActor
from rlrun.models.q_networks import Critics, Target
from rlrun.ops.losses import td_loss
from rlrun.replay.base import Sample
from rlrun.settings.off_policy import TD3Settings


def smoothed(action: Tensor, noise: Tensor, std: float, clip: float) -> Tensor:
    """Target policy smoothing: clamp(a + clamp(std noise, -clip, clip), -1, 1). action and noise are [N, D]."""
    return (action + (std * noise).clamp(-clip, clip)).clamp(-1, 1)


def clipped_double_target(reward: Tensor, discount: Tensor, next_q: Tensor) -> Tensor:
    """Return the TD target r + discount min_k Q_k, [N], from the target critics' values [K, N]."""
    return reward + discount * next_q.amin(0)


class TD3(OffPolicyAlgorithm[TD3Settings, Tensor, bool]):
    """A deterministic actor that ascends the first of `K` critics. It is `algo=td3` and `algo=ddpg`."""

    policy: DeterministicActor

    def __init__(self, settings: TD3Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = self.make_policy().to(self.device)
        self.critics = self.make_critic().to(self.device)
        self.target_actor, self.target_critics = Target(self.policy.network), Target(self.critics)
        self.targets = [self.target_actor, self.target_critics]
        self.optimizer = context.optimizer({"actor": self.policy.parameters(), "critic": self.critics.parameters()})

    def make_policy(self) -> DeterministicActor:
        """Build the actor. Its `network` maps normalised observations to actions [N, D] before the tanh."""
        settings, context = self.settings, self.context
        noise_std = context.schedules.add("noise_std", settings.noise_std)
        ou_theta = settings.ou_theta if settings.noise == "ornstein_uhlenbeck" else None
        return DeterministicActor(context.model, context.actions.size, noise_std, ou_theta, settings.ou_dt)

    def make_critic(self) -> nn.Module:
        """Build the critics as one module, which maps normalised observations and actions [N, D] to [K, N]."""
        return Critics(self.context.model, self.context.actions.size, self.settings.critics)

    def td_target(self, batch: ReplayBatch, noise: Tensor) -> Tensor:
        """Return y = r + gamma min_k Q_target_k(s', a'), [N], where a' is the target actor's action plus noise."""
        next_action = self.target_actor(batch.next_obs).tanh()
        next_action = smoothed(next_action, noise, self.settings.target_noise, self.settings.target_noise_clip)
        return clipped_double_target(batch.reward, batch.discount, self.target_critics(batch.next_obs, next_action))

    def critic_loss(self, batch: ReplayBatch, q: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the critics' loss terms by name: sum_k mean w (y - Q_k(s, a))^2. q: [K, N]. target: [N]."""
        return {"critic": td_loss(target - q, batch.weight)}

    def actor_loss(self, batch: ReplayBatch, action: Tensor) -> dict[str, Tensor]:
        """Return the actor's loss terms by name: -mean Q_1(s, mu(s)). action: mu(s), [N, D]."""
        return {"actor": -self.critics(batch.obs, action)[0].mean()}

    def update_inputs(self, sample: Sample) -> tuple[Tensor, bool]:
        """Return the target's noise [N, D], and whether this update moves the actor too."""
        actor_is_due = (self.updates + 1) % self.settings.policy_delay == 0
        return self.normal(len(sample.row), self.context.actions.size), actor_is_due

    def targets_are_due(self) -> bool:
        return self.updates % self.settings.policy_delay == 0

    def update(self, batch: ReplayBatch, *inputs: *tuple[Tensor, bool]) -> Tensor:
        noise, actor_is_due = inputs
        with torch.no_grad():
            target = self.td_target(batch, noise)
        q = self.critics(batch.obs, batch.action)
        self.meter.record("diagnostics", mean_q=q.mean())
        self.minimize(self.optimizer, self.critic_loss(batch, q, target), ["critic"])

        if actor_is_due:
            self.minimize(self.optimizer, self.actor_loss(batch, self.policy.network(batch.obs).tanh()), ["actor"])
        return (target - q.detach()).abs().mean(0)
