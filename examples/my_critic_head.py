"""DQN whose Q network has two streams, each with a hidden layer, as in Wang et al. 2016 (arXiv 1511.06581).

rlrun algo=my_critic_head env=cartpole
"""

from torch import nn

import rlrun


class TwoStreams(nn.Module):
    def __init__(self, torso, actions):
        super().__init__()
        self.torso = torso
        self.value, self.advantage = (
            nn.Sequential(nn.Linear(torso.features, 64), nn.ReLU(), nn.Linear(64, size)) for size in (1, actions)
        )

    def forward(self, obs):
        features = self.torso(obs)
        advantage = self.advantage(features)
        return self.value(features) + advantage - advantage.mean(-1, keepdim=True)


class TwoStreamDQN(rlrun.DQN):
    compilable = True

    def make_critic(self):
        return TwoStreams(self.context.model.torso(), self.context.actions.choices[0])
