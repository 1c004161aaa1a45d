"""A cross-entropy method: imitate the steps of each rollout that led to the highest returns."""

import rlrun
from rlrun import discounted_sum, discounts


class Elite(rlrun.Algorithm):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.policy = rlrun.Actor(context.model, context.actions).to(self.device)
        self.optimizer = context.optimizer({"actor": self.policy.parameters()})

    def learn(self, rollout, step):
        trace = discounts(rollout.terminated, rollout.truncated, self.settings.gamma).trace
        returns = discounted_sum(rollout.reward, trace)  # [T, B]
        threshold = returns.quantile(1 - self.settings.elite_share)
        elite = returns >= threshold

        obs = self.policy.normalizer({key: entry[:-1][elite] for key, entry in rollout.obs.items()})
        pi = self.policy.distribution(self.policy.torso(obs), obs)
        self.minimize(self.optimizer, {"imitation": -pi.log_prob(rollout.action[elite]).mean()})
        self.updates += 1
        return {"diagnostics/elite_return": threshold.item()}
