"""`TensorEnv`, the base class of an env that is written as pure functions of tensors."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from torch import Tensor


class TensorEnv:
    """The rules of an env, as pure functions over a batch of `B` copies. rlrun compiles them with the policy.

    A subclass sets the two spaces, and defines `reset`, `step` and perhaps `observe`. All that changes in an episode
    is in the `state`: a tensor [B, ...], or a dict, tuple or NamedTuple of them. rlrun keeps the state, starts new
    episodes, counts steps to the time limit and saves it all in checkpoints.

    Chance comes in as `noise` [B, noise_size], which is uniform in [0, 1). Attributes that are tensors or modules are
    moved to the run's device.
    """

    observation_space: Space
    action_space: Space
    noise_size: int = 0  # how many random numbers a copy gets for each reset, and for each step
    max_episode_steps: int | None = None  # the time limit, unless `env.max_episode_steps` replaces it
    render_fps: float = 30
    compilable: ClassVar[bool] = True  # set it to False to run the env as plain PyTorch

    def reset(self, noise: Tensor) -> Any:
        """Return the states in which `B` new episodes start. It runs at every step, for the copies that may need it."""
        raise NotImplementedError(f"{type(self).__name__} must define reset(noise)")

    def step(self, state: Any, action: Tensor, noise: Tensor) -> tuple[Any, ...]:
        """Return the next state, the reward [B] and `terminated` [B], perhaps followed by `truncated` [B].

        `action` [B, ...] holds members of `action_space`, within its bounds: for a Dict or a Tuple, a dict or a
        tuple of such tensors.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step(state, action, noise)")

    def observe(self, state: Any) -> Any:
        """Return `B` members of `observation_space`: a tensor, or a dict or tuple of them. By default, the state."""
        return state

    def info(self, state: Any) -> dict[str, Tensor]:
        """Return numbers [B] to log from an episode's last state: `is_success`, and those named in `env.info_keys`."""
        return {}

    def render(self, state: Any) -> np.ndarray | Tensor:
        """Draw one state, which has no batch axis, as a picture [H, W, 3]. It is never compiled."""
        raise NotImplementedError(f"{type(self).__name__} defines no render(state)")

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Sample `count` rows of noise, [count, noise_size]. Override it for another distribution."""
        return rng.random((count, self.noise_size), np.float32)
