"""A vector env of one copy as an ordinary env, which is how it is evaluated, checked and played."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv

from rlrun.envs.masks import METHOD
from rlrun.envs.vector.arrays import info_row, observation_row, to_numpy
from rlrun.envs.vector.driver import Driver
from rlrun.envs.vector.making import inner_wrappers, make_vector_env, vector_spec
from rlrun.settings.env import EnvSettings
from rlrun.spaces.nesting import as_batch_of_one


def make_batch_of_one(settings: EnvSettings, render_mode: str | None = None) -> gym.Env:
    """Make the vector env with `num_envs=1`. For a window, its pictures are shown in one."""
    driver, limit, _ = make_vector_env(vector_spec(settings), settings, 1, render_mode and "rgb_array")
    env: gym.Env = BatchOfOne(driver, render_mode and "rgb_array")
    if limit:
        env = gym.wrappers.TimeLimit(env, limit)
    return gym.wrappers.HumanRendering(env) if render_mode == "human" else env


class FirstCopy(gym.Env):
    """Describes copy 0 of a vector env as an ordinary env, for what gives advice about envs."""

    def __init__(self, driver: Driver) -> None:
        self.observation_space, self.action_space = driver.observation_space, driver.action_space
        self.inner_wrappers = set(inner_wrappers(driver.env))
        inner = driver.env.unwrapped
        if hasattr(inner, METHOD) or (isinstance(inner, SyncVectorEnv) and inner.envs[0].has_wrapper_attr(METHOD)):
            setattr(self, METHOD, None)  # so that the run warns that it is not used


class BatchOfOne(FirstCopy):
    """Resets the whole batch at each `reset`, so that no autoreset is ever seen."""

    def __init__(self, driver: Driver, render_mode: str | None) -> None:
        super().__init__(driver)
        self._driver, self.render_mode = driver, render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": driver.env.metadata.get("render_fps", 30)}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        obs, info = self._driver.reset(seed)
        return deepcopy((observation_row(obs, self.observation_space, 0), info_row(info, 0)))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        answer = self._driver.step(as_batch_of_one(action, self.action_space))
        ((obs, info),) = deepcopy(self._driver.last_moments(answer, [0]))
        return obs, float(answer.reward[0]), bool(answer.terminated[0]), bool(answer.truncated[0]), info

    def render(self) -> Any:
        pictures = to_numpy(self._driver.env.render())
        return to_numpy(pictures[0]) if isinstance(pictures, list | tuple) or np.ndim(pictures) == 4 else pictures

    def close(self) -> None:
        self._driver.env.close()
