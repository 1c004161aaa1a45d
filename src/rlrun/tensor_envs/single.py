"""One copy of a `TensorEnv` as a Gymnasium env, to evaluate in, check and watch."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlrun.kernels.trees import map_tensors
from rlrun.spaces.nesting import as_batch_of_one, map_parts
from rlrun.tensor_envs import checked
from rlrun.tensor_envs.base import TensorEnv


class SingleEnv(gym.Env):
    """Steps a batch of one, as plain PyTorch on the CPU. Its noise comes from `np_random`. It has no time limit."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, get_env: Callable[[], TensorEnv], render_mode: str | None = None) -> None:
        """It takes a function, because `gymnasium.make` would copy the env itself."""
        self.tensor_env = env = get_env()
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.metadata, self.render_mode = self.metadata | {"render_fps": env.render_fps}, render_mode
        self.state: Any = None

    @torch.no_grad()
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = checked.reset(self.tensor_env, self._noise())
        return self._observe(), self._info()

    @torch.no_grad()
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = map_parts(torch.from_numpy, as_batch_of_one(action, self.action_space))
        state = map_tensors(Tensor.clone, self.state)  # The env may write into it.
        self.state, reward, terminated, truncated = checked.step(self.tensor_env, state, actions, self._noise())
        return self._observe(), float(reward), bool(terminated), bool(truncated), self._info()

    @torch.no_grad()
    def render(self) -> Any:
        return np.asarray(self.tensor_env.render(map_tensors(lambda tensor: tensor[0], self.state)))

    def _noise(self) -> Tensor:
        return torch.from_numpy(self.tensor_env.sample_noise(self.np_random, 1))

    def _observe(self) -> Any:
        return _member(self.observation_space, self.tensor_env.observe(self.state))

    def _info(self) -> dict[str, Any]:
        return {key: entry.item() for key, entry in checked.info(self.tensor_env, self.state).items()}


def _member(space: gym.Space, batch: Any) -> Any:
    """The only observation of a batch, in the dtypes of its space."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _member(part, batch[key]) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(_member, space, batch))
    given = batch.numpy()
    kept = given.astype(space.dtype)
    # Values that a whole-number dtype would spoil are left for the checks to see.
    return (kept if kept.dtype.kind == "f" or np.array_equal(kept, given) else given.copy())[0]
