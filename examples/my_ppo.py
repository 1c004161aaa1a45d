"""PPO with one more term in its loss, which is logged as loss/kl_penalty.

rlrun algo=my_ppo env=cartpole algo.kl_coef=0.5
"""

import rlrun


class PenalizedPPO(rlrun.PPO):
    compilable = True

    class Settings(rlrun.PPOSettings):
        kl_coef: rlrun.Scheduled = 1.0

    def loss(self, batch, pi, value):
        log_ratio = pi.log_prob(batch.action) - batch.log_prob
        kl = (log_ratio.exp() - 1 - log_ratio).mean()
        return super().loss(batch, pi, value) | {"kl_penalty": self.settings.kl_coef * kl}
