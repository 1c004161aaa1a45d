"""TD7 (Fujimoto et al. 2023, arXiv 2306.02451): TD3 with learned embeddings, clipped values and a kept policy.

Its priorities are `replay=lap`. It differs from the paper in three ways. The encoders learn nothing from a step that
terminates, since the replay keeps no observation after it. The record that a policy must beat is lowered by a share
of its size rather than multiplied, which would raise a negative one. And it has no cloning term for offline data.
"""

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Algorithm, Context
from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
from rlrun.algorithms.policy_trials import PolicyTrials
from rlrun.algorithms.td3 import smoothed
from rlrun.interfaces import State
from rlrun.models.q_networks import Target
from rlrun.models.sale import EmbeddingActor, EmbeddingCritics, Encoders, TD7Policy
from rlrun.ops.losses import td_loss
from rlrun.replay.base import Sample
from rlrun.rollout import Obs, Rollout
from rlrun.settings.td7 import TD7Settings


def embedding_loss(zsa: Tensor, next_zs: Tensor, discount: Tensor) -> Tensor:
    """Return mean (zsa - zs')^2 with zs' held fixed. Both are [N, size]. A row whose `discount` [N] is 0 adds 0."""
    return ((discount > 0) * (zsa - next_zs.detach()).square().mean(-1)).mean()


def clipped_value_target(reward: Tensor, discount: Tensor, next_q: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Return r + discount clamp(min_k Q_k, low, high), [N], from the target critics' values [K, N]."""
    return reward + discount * torch.minimum(torch.maximum(next_q.amin(0), low), high)


class ValueRange(nn.Module):
    """The range from `low` to `high` of all the TD targets up to the last `refresh`. It starts as 0 to 0."""

    low: Tensor
    high: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, value in {"low": 0.0, "high": 0.0, "lowest": torch.inf, "highest": -torch.inf}.items():
            self.register_buffer(name, torch.tensor(value))

    def note(self, target: Tensor) -> None:
        self.lowest.copy_(torch.minimum(self.lowest, target.amin()))
        self.highest.copy_(torch.maximum(self.highest, target.amax()))

    def refresh(self) -> None:
        self.low.copy_(self.lowest)
        self.high.copy_(self.highest)


class TD7(OffPolicyAlgorithm[TD7Settings, Tensor, bool]):
    """A deterministic actor and two critics that read the embeddings of three generations of encoders.

    `encoders` learn to predict the next state's embedding. `policy.fixed` is their last copy, which the actor and the
    critics read. `target_encoders` is the copy before that, which the target networks read.
    """

    policy: TD7Policy

    def __init__(self, settings: TD7Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.encoders = self.make_encoders().to(self.device)
        self.fixed_encoders = Target(self.encoders)
        self.policy = self.make_policy().to(self.device)
        self.critics = self.make_critic().to(self.device)
        self.target_actor, self.target_critics = Target(self.policy.actor), Target(self.critics)
        self.target_encoders = Target(self.policy.fixed)
        # They move in this order, so each generation of encoders is handed on before it is replaced.
        self.targets = [self.target_actor, self.target_critics, self.target_encoders, self.fixed_encoders]
        self.value_range = ValueRange().to(self.device)
        networks = {"actor": self.policy.actor, "critic": self.critics, "encoders": self.encoders}
        self.optimizer = context.optimizer({role: network.parameters() for role, network in networks.items()})
        self.trials = PolicyTrials(settings, context.num_envs * context.ranks.count)
        self.updates_owed = 0

    def make_encoders(self) -> Encoders:
        """Build the encoders, with their methods `state(obs)` and `state_action(zs, action)`."""
        return Encoders(self.context.model, self.context.actions.size, self.settings.embedding_size)

    def make_policy(self) -> TD7Policy:
        """Build the policy. Its `actor` maps normalised observations and their zs to actions [N, D]."""
        settings, model, action_size = self.settings, self.context.model, self.context.actions.size
        actor = EmbeddingActor(model, action_size, settings.embedding_size)
        noise_std = self.context.schedules.add("noise_std", settings.noise_std)
        return TD7Policy(model, actor, self.fixed_encoders.copy, action_size, noise_std, settings.keep_policy)

    def make_critic(self) -> nn.Module:
        """Build the critics as one module, which maps normalised observations, actions, zs and zsa to [K, N]."""
        return EmbeddingCritics(self.context.model, self.context.actions.size, self.settings.embedding_size)

    def q(self, obs: Obs, action: Tensor) -> Tensor:
        """Return the critics' values [K, N]. The action's gradient flows through its embedding too."""
        zs = self.policy.fixed.state(obs)
        return self.critics(obs, action, zs, self.policy.fixed.state_action(zs, action))

    def td_target(self, batch: ReplayBatch, noise: Tensor) -> Tensor:
        """Return TD3's target [N], with the value of s' clamped to the range of the earlier targets."""
        settings, encoders, obs = self.settings, self.target_encoders.copy, batch.next_obs
        zs = encoders.state(obs)
        action = smoothed(self.target_actor(obs, zs), noise, settings.target_noise, settings.target_noise_clip)
        next_q = self.target_critics(obs, action, zs, encoders.state_action(zs, action))
        return clipped_value_target(batch.reward, batch.discount, next_q, self.value_range.low, self.value_range.high)

    def encoder_loss(self, batch: ReplayBatch, zsa: Tensor, next_zs: Tensor) -> dict[str, Tensor]:
        """Return the encoders' loss terms by name. zsa: their prediction of next_zs. Both are [N, size]."""
        return {"encoder": embedding_loss(zsa, next_zs, batch.discount)}

    def critic_loss(self, batch: ReplayBatch, q: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the critics' loss terms by name: sum_k mean w huber(y - Q_k(s, a)). q: [K, N]. target: [N]."""
        return {"critic": td_loss(target - q, batch.weight, "huber")}

    def actor_loss(self, batch: ReplayBatch, action: Tensor) -> dict[str, Tensor]:
        """Return the actor's loss terms by name: minus the mean of both critics. action: the actor's, [N, D]."""
        return {"actor": -self.q(batch.obs, action).mean()}

    def update_inputs(self, sample: Sample) -> tuple[Tensor, bool]:
        """Return the target's noise [N, D], and whether this update moves the actor too."""
        actor_is_due = (self.updates + 1) % self.settings.policy_delay == 0
        return self.normal(len(sample.row), self.context.actions.size), actor_is_due

    def update(self, batch: ReplayBatch, *inputs: *tuple[Tensor, bool]) -> Tensor:
        noise, actor_is_due = inputs
        with torch.no_grad():
            next_zs, target = self.encoders.state(batch.next_obs), self.td_target(batch, noise)
            self.value_range.note(target)
        zsa = self.encoders.state_action(self.encoders.state(batch.obs), batch.action)
        self.minimize(self.optimizer, self.encoder_loss(batch, zsa, next_zs), ["encoders"])

        q = self.q(batch.obs, batch.action)
        self.meter.record("diagnostics", mean_q=q.mean())
        self.minimize(self.optimizer, self.critic_loss(batch, q, target), ["critic"])

        if actor_is_due:
            action = self.policy.actor(batch.obs, self.policy.fixed.state(batch.obs))
            self.minimize(self.optimizer, self.actor_loss(batch, action), ["actor"])
        return (target - q.detach()).abs().amax(0)

    def targets_are_due(self) -> bool:
        return self.updates % self.settings.target_delay == 0

    def move_targets(self) -> None:
        super().move_targets()
        self.value_range.refresh()

    def updates_due(self, rollout: Rollout, step: int) -> int:
        """With `keep_policy`, updates wait for the end of the policy's trial, and a policy that wins it is kept."""
        settings, trials, due = self.settings, self.trials, super().updates_due(rollout, step)
        if not settings.keep_policy:
            return due
        self.updates_owed += due
        trials.watch(rollout, self.context.ranks)
        if step <= max(settings.random_steps, settings.learning_starts):
            trials.forget()
        elif trials.has_won:
            self.policy.keep()
        elif not trials.has_failed:
            return 0
        due, self.updates_owed = self.updates_owed, 0
        trials.begin(self.updates + due, rollout.length)
        return due

    def start_from(self, state: State) -> None:
        Algorithm.start_from(self, state)  # Moving the targets would replace the encoders that the actor reads.
