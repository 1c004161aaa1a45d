"""SAC whose critics are pulled together, with a weight that falls over the run. It logs how far apart they are.

rlrun algo=my_sac env=pendulum algo.agreement_coef=linear:0.5:0
"""

import rlrun


class AgreeingSAC(rlrun.SAC):
    compilable = True

    class Settings(rlrun.SACSettings):
        agreement_coef: rlrun.Scheduled = "linear:1:0"

    def critic_loss(self, batch, q, target):
        spread = (q - q.mean(0)).square().mean()
        self.meter.record("critics", spread=spread, overestimate=q - target)
        return super().critic_loss(batch, q, target) | {"agreement": self.settings.agreement_coef * spread}
