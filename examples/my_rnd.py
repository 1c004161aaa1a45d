"""PPO with an intrinsic reward: random network distillation (Burda et al. 2018, arXiv 1810.12894).

A predictor learns a fixed random network's output, and its error rewards unfamiliar states. Unlike in the paper, one
critic values both rewards, and the bonus ends with the episode.

rlrun --config-dir my_conf experiment=sparse_lake algo=my_rnd
"""

import torch
from torch import nn

import rlrun


class RND(rlrun.PPO):
    compilable = True

    class Settings(rlrun.PPOSettings):
        bonus_coef: rlrun.Scheduled = "linear:0.1:0:0.7"

    def __init__(self, settings, context):
        super().__init__(settings, context)
        torsos = context.model.torso(), context.model.torso()
        self.predictor, self.fixed = (nn.Sequential(torso, nn.Linear(torso.features, 32)) for torso in torsos)
        self.fixed.requires_grad_(False)
        self.moments = rlrun.RunningMoments(())

    def novelty(self, obs):
        obs = self.policy.normalizer({key: entry.flatten(0, 1) for key, entry in obs.items()})
        return (self.predictor(obs) - self.fixed(obs)).square().mean(-1)  # [T x B]

    @torch.no_grad()
    def transform_rewards(self, rollout):
        novelty = self.novelty({key: entry[1:] for key, entry in rollout.obs.items()})
        self.moments.update(novelty)
        bonus = self.settings.bonus_coef * novelty / self.moments.deviation()
        self.meter.record("diagnostics", bonus=bonus)
        return rollout.reward + bonus.view_as(rollout.reward)

    def loss(self, batch, pi, value):
        return super().loss(batch, pi, value) | {"predictor": self.novelty(batch.obs).mean()}
