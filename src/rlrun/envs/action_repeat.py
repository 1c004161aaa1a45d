"""`env.action_repeat`: one step of the agent is several steps of the env."""

from copy import copy
from typing import Any

import gymnasium as gym

from rlrun.envs.checks import read_step
from rlrun.spaces.nesting import map_parts


class ActionRepeat(gym.Wrapper):
    """Takes each action `times` times, or until the episode ends, and sums the rewards."""

    def __init__(self, env: gym.Env, times: int) -> None:
        super().__init__(env)
        self.times = times
        if frames_a_second := env.metadata.get("render_fps"):  # so that a video keeps the env's pace
            self.metadata = env.metadata | {"render_fps": frames_a_second / times}

    def reset(self, **arguments: Any) -> Any:
        return self.env.reset(**arguments)  # Not every env's `reset` takes options.

    def step(self, action: Any) -> Any:
        total = 0.0
        for _ in range(self.times):
            # A copy each time, because an env may scale its action in place.
            obs, reward, terminated, truncated, info = read_step(self.env.step(map_parts(copy, action)))
            total += reward
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info


def in_agent_steps(env_steps: int | None, repeat: int) -> int | None:
    """How many actions a time limit allows. The last may be cut short."""
    return env_steps and -(-env_steps // repeat)
