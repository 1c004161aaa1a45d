"""TD3 whose actor also pays for large actions. The new term is logged as loss/effort.

rlrun algo=my_td3 env=pendulum algo.effort_coef=0.5
"""

import rlrun


class GentleTD3(rlrun.TD3):
    compilable = True

    class Settings(rlrun.TD3Settings):
        effort_coef: rlrun.Scheduled = 0.1

    def actor_loss(self, batch, action):
        return super().actor_loss(batch, action) | {"effort": self.settings.effort_coef * action.square().mean()}
