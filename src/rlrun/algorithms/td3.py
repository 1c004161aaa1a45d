"""Twin Delayed DDPG (Fujimoto et al. 2018, arXiv 1802.09477).

With one critic, no delay and no target noise it is DDPG (Lillicrap et al. 2016), with the action entering the
critic's first layer, no batch norm, and Gaussian noise by default. Actions and noise are measured where the env's
bounds are -1 and 1.
"""

from typing import Any

import torch
from torch import Tensor

from rlrun.algorithms.base import Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.models.bounded_actors import DeterministicActor
from rlrun.models.q_networks import Critics, Target
from rlrun.ops.losses import td_loss
from rlrun.replay.uniform import Sample
from rlrun.settings.off_policy import TD3Settings


def smoothed(action: Tensor, noise: Tensor, std: float, clip: float) -> Tensor:
    """Target policy smoothing of actions [N, D], from standard normal noise [N, D]."""
    return (action + (std * noise).clamp(-clip, clip)).clamp(-1, 1)


def clipped_double_target(reward: Tensor, discount: Tensor, next_q: Tensor) -> Tensor:
    """The TD target [N] from the most cautious of the target critics' values [K, N]."""
    return reward + discount * next_q.amin(0)


class TD3(OffPolicyAlgorithm[TD3Settings]):
    policy: DeterministicActor

    def __init__(self, settings: TD3Settings, context: Context) -> None:
        super().__init__(settings, context)
        noise_std = context.schedules.add("noise_std", settings.noise_std)
        ou_theta = settings.ou_theta if settings.noise == "ornstein_uhlenbeck" else None
        self.policy = DeterministicActor(context.model, context.actions.size, noise_std, ou_theta).to(self.device)
        self.critics = Critics(context.model, context.actions.size, settings.critics).to(self.device)
        self.target_actor, self.target_critics = Target(self.policy.network), Target(self.critics)
        self.targets = [self.target_actor, self.target_critics]
        self.optimizer = context.optimizer({"actor": self.policy.parameters(), "critic": self.critics.parameters()})

    def update_inputs(self, sample: Sample) -> tuple[Tensor, bool]:
        actor_is_due = (self.updates + 1) % self.settings.policy_delay == 0
        return self.normal(len(sample.row), self.context.actions.size), actor_is_due

    def targets_are_due(self) -> bool:
        return self.updates % self.settings.policy_delay == 0

    def update(self, batch: ReplayBatch, *inputs: Any) -> Tensor:
        noise, actor_is_due = inputs
        with torch.no_grad():
            next_action = self.target_actor(batch.next_obs).tanh()
            next_action = smoothed(next_action, noise, self.settings.target_noise, self.settings.target_noise_clip)
            target = clipped_double_target(
                batch.reward, batch.discount, self.target_critics(batch.next_obs, next_action)
            )
        q = self.critics(batch.obs, batch.action)
        self.meter.record("diagnostics", mean_q=q.mean())
        self.minimize(self.optimizer, {"critic": td_loss(target - q, batch.weight)}, ["critic"])

        if actor_is_due:
            first_critic = self.critics(batch.obs, self.policy.network(batch.obs).tanh())[0]
            self.minimize(self.optimizer, {"actor": -first_critic.mean()}, ["actor"])
        return (target - q.detach()).abs().mean(0)
