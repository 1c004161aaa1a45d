"""A replay that real envs fill, for the tests of what it returns."""

import numpy as np
import torch
from rollouts import next_observations

from rlrun.config import registry
from rlrun.config.compose import Composer
from rlrun.devices import CPU
from rlrun.envs import make_envs
from rlrun.interfaces import Decision, Policy, eager
from rlrun.replay.uniform import Sample
from rlrun.schedules import Schedules
from rlrun.training.collector import Collector

COMPOSER = Composer()


class Coin(Policy):
    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def sample_noise(self, rng, count):
        return rng.random((count, 2), np.float32)

    def forward(self, obs, carry, noise, mode):
        return Decision(noise.argmax(-1), None, {})


class Bench:
    """A replay fed by real envs, beside a naive list of every whole transition."""

    def __init__(self, overrides, window=1):
        self.settings, self.window = COMPOSER.compose(f"algo=dqn preset=none {overrides}".split()).settings, window
        self.envs = make_envs(self.settings.env)
        self.collector = Collector(self.envs, Coin(), 0, eager)
        self.collector.reset()
        self.replay, self.naive = self.new_replay(), []

    def new_replay(self, device=CPU, **changes):
        own, envs = self.settings.replay.model_copy(update=changes), self.envs
        parts = envs.observation_spec, envs.action_spec, envs.num_envs, Schedules(1, device)
        return registry.load("replay", own)(own, *parts, np.random.default_rng(0), window=self.window)

    def collect(self, length):
        rollout, _ = self.collector.collect(length)
        self.replay.add(rollout)
        ((self.key, obs),) = rollout.obs.items()
        after = next_observations(rollout, self.key)
        self.naive += zip(
            obs, rollout.action, rollout.reward, rollout.terminated, rollout.truncated.clone(), after, strict=False
        )

    def check_every_window(self):
        replay, count = self.replay, self.envs.num_envs
        row, env = (grid.ravel() for grid in np.meshgrid(np.array(replay.starts, int), range(count)))
        sample = Sample(row, env, np.ones(len(row), np.float32))
        ends, windows = replay.transitions(sample, self.window), replay.windows(sample)
        following = next_observations(windows, self.key)
        for i in range(len(row)):
            steps = [[column[env[i]] for column in self.naive[row[i] + t]] for t in range(self.window)]
            for t, (obs, action, reward, terminated, truncated, after) in enumerate(steps):
                assert windows.obs[self.key][t, i].equal(obs) and windows.action[t, i] == action
                assert (ends.reward[t, i], ends.terminated[t, i], ends.truncated[t, i]) == (
                    reward,
                    terminated,
                    truncated,
                )
                assert terminated or following[t, i].equal(after)
            last = next((step for step in steps if step[3] or step[4]), steps[-1])
            assert ends.obs[self.key][i].equal(steps[0][0]) and ends.action[i] == steps[0][1]
            assert last[3] or ends.next_obs[self.key][i].equal(last[5])
        drawn = replay.sample(200) if len(replay) else sample
        assert set(drawn.row) <= set(replay.starts)
