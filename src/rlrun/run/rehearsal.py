"""A dry run: an algorithm's first updates on random data, which show what it does without touching the user's envs."""

import logging
from typing import Any

import numpy as np

from rlrun.envs.base import Envs, Step
from rlrun.errors import FAULTS
from rlrun.interfaces import Learner, eager
from rlrun.spaces import ACTION_MASK, ActionSpec, Observation, ObservationSpec
from rlrun.training.collector import Collector

_EPISODE_STEPS = 8
_ENOUGH_STEPS = 1024
_ENOUGH_UPDATES = 4  # so that a delayed actor has had its turn

log = logging.getLogger(__name__)


def rehearse(algorithm: Learner, envs: Envs, step: int) -> None:
    """Let an algorithm that is thrown away afterwards learn a little, as if the run were at `step`."""
    try:
        collector = Collector(envs, algorithm.policy, 0, eager)
        collector.reset()
        while algorithm.updates < _ENOUGH_UPDATES and collector.steps < _ENOUGH_STEPS:
            algorithm.policy.eval()
            rollout, _ = collector.collect(algorithm.rollout_steps, algorithm.random_steps)
            algorithm.policy.train()
            algorithm.train_on(rollout.to(algorithm.device), step + collector.steps)
    except FAULTS:  # Made-up steps need not suit a user's code, and a real fault shows in the real run.
        log.debug("The rehearsal ended early.", exc_info=True)


class RandomEnvs(Envs):
    """Envs that give random observations and rewards in short episodes, with every action allowed."""

    time_limit = None

    def __init__(self, observations: ObservationSpec, actions: ActionSpec, num_envs: int) -> None:
        self.observation_spec, self.action_spec, self.num_envs = observations, actions, num_envs
        self._rng = np.random.default_rng(0)
        self._steps = 0

    def reset(self, seeds: dict[int, int]) -> Observation:
        return self._observation()

    def step(self, action: np.ndarray) -> Step:
        self._steps += 1
        ended, obs = self._steps % _EPISODE_STEPS == 0, self._observation()
        final_obs = {env: {key: entry[env] for key, entry in obs.items()} for env in range(self.num_envs) if ended}
        reward = self._rng.random(self.num_envs, np.float32)
        return Step(obs, reward, np.full(self.num_envs, ended), np.zeros(self.num_envs, bool), final_obs, [])

    def _observation(self) -> Observation:
        spec, obs = self.observation_spec, {}
        for key, shape in spec.shapes.items():
            lowest = 1 if key == ACTION_MASK else 0
            obs[key] = self._rng.integers(lowest, 2, (self.num_envs, *shape), np.uint8).astype(spec.dtypes[key])
        return obs

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def close(self) -> None: ...
