"""Lets one policy act for all the agents of an env, and keeps what it remembers of each."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Dict

from rlrun.envs.teams.additions import completed
from rlrun.spaces import ActionSpec, Observation, ObservationSpec


class TeamMemory:
    """The frame stack and the recurrent state of each agent. One that misses a step starts afresh."""

    def __init__(self, spec: ObservationSpec, actions: ActionSpec, carry_size: int) -> None:
        self.carry = np.zeros((len(spec.agents), carry_size), np.float32)
        self._space, self._actions = spec.space, actions
        self._numbers = {name: number for number, name in enumerate(spec.agents)}
        self._observers = [spec.observer() for _ in spec.agents]

    def is_by_agent(self, obs: Any) -> bool:
        """Whether this is a dict of agents' observations, and not one agent's observation."""
        if not (self._numbers and isinstance(obs, Mapping)):
            return False
        own_keys = self._space.spaces if isinstance(self._space, Dict) else {}
        return not any(key in own_keys and str(key) not in self._numbers for key in obs)

    def keep_only(self, agents: Any) -> None:
        """Forget the episodes of all other agents."""
        for name in self._numbers.keys() - set(map(str, agents)):
            self._observers[self._numbers[name]].reset()
            self.carry[self._numbers[name]] = 0

    def observe(
        self, observations: Mapping[Hashable, Any], infos: Mapping[Any, Any]
    ) -> Iterator[tuple[Hashable, int, Observation]]:
        """Yield each agent with its number and its encoded, stacked observation."""
        self.keep_only(observations)
        for agent, obs in observations.items():
            if (number := self._numbers.get(str(agent))) is None:
                raise ValueError(f"{agent!r} is not one of this policy's agents, which are {', '.join(self._numbers)}.")
            whole = completed(obs, self._space, self._actions, number, infos.get(agent) or {})
            yield agent, number, self._observers[number](whole)
