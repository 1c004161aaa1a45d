"""Tiny PettingZoo envs whose answers are known."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import aec_to_parallel


class Shifts(ParallelEnv):
    """Each agent works from one step to another, earns 1 a step whatever it does, and sees how many it has left.

    An agent that would work past `close` is truncated there.
    """

    metadata = {"name": "shifts", "render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, shifts=((0, 5), (0, 2), (1, 4)), close=99, render_mode=None):
        self.shifts = {f"worker_{number}": shift for number, shift in enumerate(shifts)}
        self.possible_agents, self.closing, self.render_mode = list(self.shifts), close, render_mode

    def observation_space(self, agent):
        return spaces.Discrete(6)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.time = 0
        self.agents = self._at_work()
        return self._observe(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        concerned = list(dict.fromkeys([*actions, *self._at_work()]))
        rewards = {agent: float(agent in actions) for agent in concerned}
        terminated = {agent: agent not in self._at_work() for agent in concerned}
        truncated = {agent: self.time == self.closing and not terminated[agent] for agent in concerned}
        self.agents = self._at_work() if self.time < self.closing else []
        infos = {agent: {"left_at": self.time} for agent in concerned}
        return self._observe(concerned), rewards, terminated, truncated, infos

    def _at_work(self):
        return [agent for agent, (start, end) in self.shifts.items() if start <= self.time < end]

    def _observe(self, agents):
        return {agent: self.shifts[agent][1] - self.time for agent in agents}

    def render(self):
        return np.full((16, 16, 3), 40 * len(self.agents), np.uint8)


parallel_env = Shifts


class Wander(ParallelEnv):
    """Agents leave and come back at random. Each is paid for one of three actions, and a mask forbids another."""

    metadata = {"name": "wander", "render_modes": ["rgb_array"]}  # noqa: RUF012
    possible_agents = (0, 1, 2)

    def __init__(self, mask="info", render_mode=None):
        self.mask, self.render_mode = mask, render_mode

    def observation_space(self, agent):
        own = spaces.Box(-1, 1, (2,))
        return spaces.Dict(observation=own, action_mask=spaces.MultiBinary(3)) if self.mask == "observation" else own

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.time = [0, 1], 0
        return self._observe(self.agents)

    def step(self, actions):
        assert all(action != self.forbidden[agent] for agent, action in actions.items()), "a masked action"
        rewards = {agent: float(action == agent) + self.rng.random() for agent, action in actions.items()}
        self.time += 1
        staying = [agent for agent in self.possible_agents if self.rng.random() < 0.7]
        terminated = {agent: agent not in staying for agent in actions}
        truncated = dict.fromkeys(staying, self.time == 7)
        self.agents = staying if self.time < 7 else []
        observations, infos = self._observe(staying)  # An agent that leaves gets no last observation.
        return observations, rewards, terminated, truncated, infos

    def _observe(self, agents):
        self.forbidden = {agent: self.rng.integers(3) for agent in agents}
        masks = {agent: (np.arange(3) != self.forbidden[agent]).astype(np.int8) for agent in agents}
        own = {agent: self.rng.uniform(-1, 1, 2).astype(np.float32) for agent in agents}
        if self.mask == "observation":
            return {agent: {"observation": own[agent], "action_mask": masks[agent]} for agent in agents}, {}
        return own, {agent: {"action_mask": masks[agent]} for agent in agents}

    def render(self):
        return np.full((16, 16, 3), 30 * self.time, np.uint8)


class Coin(ParallelEnv):
    """One step, in which both agents earn a coin's value, 0 or 1. Only the second agent sees it."""

    metadata = {"name": "coin"}  # noqa: RUF012
    possible_agents = ("blind", "seeing")

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.coin = list(self.possible_agents), float(self.rng.integers(2))
        return self._observe(), {}

    def step(self, actions):
        self.agents = []
        return self._observe(), dict.fromkeys(actions, self.coin), dict.fromkeys(actions, True), {}, {}

    def _observe(self):
        return {"blind": np.zeros(1, np.float32), "seeing": np.full(1, 2 * self.coin - 1, np.float32)}


class CoinInState(Coin):
    """No agent sees the coin, which is in the env's state."""

    def state(self):
        return np.array([2 * self.coin - 1, 0, 0])

    def _observe(self):
        return dict.fromkeys(self.possible_agents, np.zeros(1, np.float32))


class Tools(Coin):
    """Each agent picks a tool and a force. A mask, nested like the action, allows only tool 1, which pays 1."""

    def action_space(self, agent):
        return spaces.Dict(force=spaces.Box(2, 3, ()), tool=spaces.Discrete(3))

    def reset(self, seed=None, options=None):
        return super().reset(seed)[0], {agent: {"action_mask": {"tool": [0, 1, 0]}} for agent in self.possible_agents}

    def step(self, actions):
        assert all(action in self.action_space(agent) for agent, action in actions.items())
        self.agents, tools = [], {agent: action["tool"] for agent, action in actions.items()}
        return self._observe(), tools, dict.fromkeys(actions, True), {}, {}


class Filmed(Shifts):
    def state(self):
        return np.full((8, 8, 3), 200, np.uint8)


class Recalled(Shifts):
    """An agent is truncated, and not terminated, at the end of its shift."""

    def step(self, actions):
        observations, rewards, ended, _, infos = super().step(actions)
        return observations, rewards, {}, ended, infos


class Unequal(Coin):
    def action_space(self, agent):
        return spaces.Discrete(2 if agent == "blind" else 3)


class Rounds(AECEnv):
    """Two agents choose in turn, and only then are both paid the sum of their choices."""

    metadata = {"name": "rounds", "is_parallelizable": True}  # noqa: RUF012
    possible_agents, render_mode = ("first", "second"), None

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(1, start=2)

    def observe(self, agent):
        return self.possible_agents.index(agent)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.total = list(self.possible_agents), "first", 0
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.total += action
        if self.agent_selection == "second":
            self.rewards, self.terminations = dict.fromkeys(self.agents, self.total), dict.fromkeys(self.agents, True)
        self.agent_selection = "second" if self.agent_selection == "first" else "first"
        return None


def rounds_in_parallel():
    return aec_to_parallel(Rounds())


class Turns(AECEnv):
    metadata = {"name": "turns"}  # noqa: RUF012
