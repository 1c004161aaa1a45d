"""PPO with an advantage estimator of its own: GAE over TD errors that are clipped, so that no outlier dominates.

rlrun algo=my_advantages env=cartpole algo.error_limit=linear:10:1
"""

import rlrun


class ClippedGAE(rlrun.PPO):
    compilable = True

    class Settings(rlrun.PPOSettings):
        error_limit: rlrun.Scheduled = 5.0

    def advantages(self, rollout):
        reward, value, next_value, discount = self.td_steps(rollout)
        error, limit = reward + discount.bootstrap * next_value - value, self.settings.error_limit
        self.meter.record("diagnostics", clipped_errors=error.abs() > limit)
        return rlrun.discounted_sum(error.clamp(-limit, limit), self.settings.gae_lambda * discount.trace)
