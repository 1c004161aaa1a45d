"""An env of several agents as an env of one, for what checks envs and gives advice about them."""

from collections.abc import Hashable
from typing import Any, cast

import gymnasium as gym
import numpy as np

from rlrun.envs.teams.team import Team
from rlrun.spaces import ACTION_MASK, ActionSpec


class AgentsInTurn(gym.Env):
    """Each step shows another agent's observation and takes that agent's action. The others act at random.

    Rewards are the team's, and the episode ends when the last agent leaves.
    """

    def __init__(self, env: gym.Env) -> None:
        self._env, self._team = env, cast(Team, env.unwrapped)
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._actions = ActionSpec(env.action_space)
        self._shown: Hashable = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self._env.reset(seed=seed)
        self._shown = next(iter(observations))
        return observations[self._shown], dict(infos.get(self._shown) or {})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        others = {agent: self._random_action(obs) for agent, obs in self._team.present.items()}
        self._env.step(others | {self._shown: action})
        return self.last_step()

    def last_step(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The team's last step, whoever took it, as `step` returns it."""
        _, reward, terminated, truncated, infos = self._team.last_step
        seen = self._team.last_step[0] or {agent: outcome.obs for agent, outcome in self._team.outcomes.items()}
        self._shown = list(seen)[self._team.length % len(seen)]
        return seen[self._shown], reward, terminated, truncated, dict(infos.get(self._shown) or {})

    def _random_action(self, obs: Any) -> Any:
        mask = obs.get(ACTION_MASK) if isinstance(obs, dict) and self._actions.choices else None
        allowed = None if mask is None else np.hstack(mask if isinstance(mask, tuple) else [np.ravel(mask)]) != 0
        return self._actions.decode(self._actions.random(1, allowed, self.np_random)[0])

    def close(self) -> None:
        self._env.close()
