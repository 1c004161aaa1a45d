"""PPO whose Gaussian policy has a deviation that depends on the state.

rlrun algo=my_policy_head env=pendulum
"""

import rlrun


class StateDependentPolicy(rlrun.ActorCritic):
    def __init__(self, model, actions, shared, log_std_init):
        super().__init__(model, actions, shared, log_std_init)
        self.log_std_head = model.head(self.torso, actions.size, gain=0.01)

    def distribution(self, features, obs):
        return rlrun.Gaussian(self.action_head(features), self.log_std + self.log_std_head(features).clamp(-2, 2))


class StateDependentPPO(rlrun.PPO):
    compilable = True

    class Settings(rlrun.PPOSettings):
        supports = rlrun.Supports(actions=("continuous",), recurrent=True)

    def make_policy(self):
        context, settings = self.context, self.settings
        return StateDependentPolicy(context.model, context.actions, settings.shared, settings.log_std_init)
