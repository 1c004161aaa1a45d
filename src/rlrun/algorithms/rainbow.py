"""Rainbow (Hessel et al. 2018, arXiv 1710.02298): DQN with six extensions, each of which a key turns off.

They are categorical return distributions (C51), noisy layers, dueling streams, double Q-learning, n-step returns
and prioritized replay. The noisy layers are those after the torso, which with the Atari preset are all the dense
ones. Each env acts with its own draw of the noise, and an evaluation with none. As in DQN Zoo, a transition's
priority is its cross-entropy, where the paper has the KL divergence.
"""

import torch
from torch import Tensor, nn

from rlrun.algorithms.base import Context
from rlrun.algorithms.distributional import DistributionalDQN, of_action
from rlrun.algorithms.off_policy import ReplayBatch
from rlrun.models.q_policy import make_selectors
from rlrun.models.return_networks import ReturnNetwork, ReturnPolicy
from rlrun.ops.atoms import Support, cross_entropy
from rlrun.replay.base import Sample
from rlrun.settings.distributional import RainbowSettings
from rlrun.settings.schedules import Schedule
from rlrun.system.notices import notice

_EPSILON_WITHOUT_NOISE = "linear:1:0.01:0.1"


class Rainbow(DistributionalDQN[RainbowSettings]):
    """Fits probabilities on fixed atoms z to the distribution of r + gamma z under p_target(s', a*).

    Without `distributional` each action has one output, its value, which is fitted by the Huber loss as in DQN.
    """

    def __init__(self, settings: RainbowSettings, context: Context) -> None:
        super().__init__(settings, context)
        # These are not refused, so that an ablation can start from any preset or command line.
        if not settings.distributional:
            notice("algo.distributional=false leaves algo.atoms, algo.v_min and algo.v_max unused.")
        if not settings.noisy:
            notice("algo.noisy=false leaves algo.noisy_std unused.")

    def make_critic(self) -> nn.Module:
        """Build the network that maps normalised observations [N, ...], and any noise, to logits [N, A, M]."""
        settings = self.settings
        shape = self.head_shape._replace(noisy_std=settings.noisy_std if settings.noisy else None)
        return ReturnNetwork(self.context.model, shape, settings.atoms if settings.distributional else 1)

    def make_policy(self) -> ReturnPolicy:
        """Build the policy, which holds the network as `q`. By default it explores by noise or by epsilon, not both."""
        settings, context = self.settings, self.context
        if settings.epsilon is None:
            settings = settings.replacing("epsilon", Schedule.parse(0 if settings.noisy else _EPSILON_WITHOUT_NOISE))
        selectors = make_selectors(settings, context.schedules)
        policy = ReturnPolicy(context.model, self.make_critic(), context.actions.choices[0], *selectors)
        if settings.distributional:
            policy.support = Support(settings.v_min, settings.v_max, settings.atoms)
        return policy

    def td_target(self, batch: ReplayBatch, *noise: Tensor) -> Tensor:
        """Return the target's probabilities [N, M], or without `distributional` its value [N, 1].

        noise: with `noisy`, a draw for the target network and one for the online network.
        """
        target_noise, online_noise = noise[:1], noise[1:]
        outputs = self.target_q(batch.next_obs, *target_noise)
        choosing = self.policy.q(batch.next_obs, *online_noise) if self.settings.double else outputs
        backup = self.backup(batch, choosing, *target_noise)
        if (support := self.policy.support) is None:
            return backup.returns(backup.chosen(outputs))
        returns, probs = backup.returns(support.atoms(self.device)), backup.chosen(outputs.softmax(-1))
        self.meter.record("diagnostics", clipped_returns=support.share_outside(returns, probs))
        return support.project(returns, probs)

    def update_inputs(self, sample: Sample) -> tuple[Tensor, ...]:
        """With `noisy`, draw a row of noise for each of the three passes through a network."""
        draws = self.policy.network_noise(self.rng, 3)
        return tuple(self.replay.tensor(row[None]) for row in draws if row.size)

    def update(self, batch: ReplayBatch, *noise: Tensor) -> Tensor:
        with torch.no_grad():
            target = self.td_target(batch, *noise[1:])
        outputs = self.policy.q(batch.obs, *noise[:1])
        taken = of_action(outputs, batch.action)
        if self.settings.distributional:
            return self.descend(batch, outputs, cross_entropy(taken, target))
        self.descend(batch, outputs, nn.functional.huber_loss(taken, target, reduction="none")[:, 0])
        return (target - taken.detach()).abs()[:, 0]
