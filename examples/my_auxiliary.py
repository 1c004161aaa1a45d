"""DQN with an auxiliary task: an extra network predicts each action's reward from the Q network's features.

rlrun algo=my_auxiliary env=lunar_lander
"""

from torch import nn

import rlrun


class RewardPredictingDQN(rlrun.DQN):
    compilable = True

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.reward_head = nn.Linear(self.policy.q.torso.features, context.actions.choices[0])

    def loss(self, batch, q, error):
        rewards = self.reward_head(self.policy.q.torso(batch.obs))  # [N, A]
        predicted = rewards.gather(1, batch.action[:, None]).squeeze(1)
        return super().loss(batch, q, error) | {"reward": nn.functional.huber_loss(predicted, batch.reward)}
