"""Encodes images as they arrive, so that rollouts and replays hold latents."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rlrun.devices import download, upload
from rlrun.envs.base import Envs, Step
from rlrun.rollout import Obs
from rlrun.spaces import Observation, ObservationSpec


class EncodedEnvs(Envs):
    """Wraps `envs` and passes each observation through `encode`. `encoded` describes the result."""

    def __init__(
        self, envs: Envs, encode: Callable[[Obs], Obs], encoded: ObservationSpec, device: torch.device
    ) -> None:
        self._envs, self._encode, self._device = envs, encode, device
        self.num_envs, self.action_spec, self.time_limit = envs.num_envs, envs.action_spec, envs.time_limit
        self.observation_spec = encoded

    @property
    def own_observation_spec(self) -> ObservationSpec:
        return self._envs.observation_spec

    def reset(self, seeds: dict[int, int]) -> Observation:
        return self._encoded(self._envs.reset(seeds))

    def step(self, action: np.ndarray) -> Step:
        step = self._envs.step(action)
        final_obs = {}
        for env, last in step.final_obs.items():
            batch_of_one = self._encoded({key: entry[None] for key, entry in last.items()})
            final_obs[env] = {key: entry[0] for key, entry in batch_of_one.items()}
        return step._replace(obs=self._encoded(step.obs), final_obs=final_obs)

    def state_dict(self) -> dict[str, Any]:
        return self._envs.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._envs.load_state_dict(state)

    def close(self) -> None:
        self._envs.close()

    def _encoded(self, obs: Observation) -> Observation:
        with torch.no_grad():
            tensors = self._encode({key: upload(entry, self._device) for key, entry in obs.items()})
        return {key: entry.copy() for key, entry in download(tensors).items()}  # A compiled step reuses its result.
