"""CartPole with velocities that only the critic sees. From this folder:

rlrun algo=ppo env=cartpole 'env.wrappers=[my_sensors.Sensors]' 'env.critic_only=[velocities]' env.frame_stack=2 \\
    env.normalize_obs=true
"""

import gymnasium as gym
import numpy as np


class Sensors(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        pair = gym.spaces.Box(-np.inf, np.inf, (2,))
        self.observation_space = gym.spaces.Dict(positions=pair, velocities=pair)

    def observation(self, obs):
        return {"positions": obs[[0, 2]], "velocities": obs[[1, 3]]}
