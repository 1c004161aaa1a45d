"""One PettingZoo parallel env, with the comings and goings of its agents made explicit."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlrun.envs.masks import mask_in
from rlrun.envs.teams.additions import AGENT_ID, completed, space_with
from rlrun.errors import Refusal
from rlrun.settings.teams import TeamSettings
from rlrun.spaces import ACTION_MASK, ActionSpec, Misfit
from rlrun.spaces.leaves import walk


class Outcome(NamedTuple):
    """What followed one agent's action."""

    obs: Any
    reward: float
    terminated: bool
    truncated: bool


class Team(gym.Env):
    """A parallel env as a Gymnasium env whose observations, actions and infos are dicts of the agents present.

    Its spaces are those of one agent. An episode ends when no agent is left, and its rewards add up to `score`.
    An agent that leaves `env.agents` without a flag counts as terminated.
    """

    last_step: tuple[Any, float, bool, bool, Any]  # what `step` last returned

    def __init__(self, env: Any, settings: TeamSettings, render_mode: str | None = None) -> None:
        self.parallel_env, self.render_mode = env, render_mode
        self.metadata = dict(getattr(env, "metadata", {}))
        self.numbers: dict[Hashable, int] = {agent: number for number, agent in enumerate(env.possible_agents)}
        self.time_limit = settings.max_episode_steps
        self.action_space = env.action_space(env.possible_agents[0])
        self._actions = ActionSpec(self.action_space)
        own = env.observation_space(env.possible_agents[0])
        self._added = self._additions(own, settings)
        self.observation_space = space_with(own, self._added)
        self.present: dict[Hashable, Any] = {}  # the observation of each agent that acts next
        self.outcomes: dict[Hashable, Outcome] = {}  # of each agent that took the last step
        self.last_infos: dict[Hashable, Mapping[str, Any]] = {}  # of each agent that has left this episode
        self.length = 0
        self._returns: dict[Hashable, float] = {}

    def _additions(self, own: gym.Space, settings: TeamSettings) -> dict[str, gym.Space]:
        added: dict[str, gym.Space] = {}
        paths = [path for path, _ in walk(own)]
        if settings.agent_id:
            if any(path[:1] == (AGENT_ID,) for path in paths):
                raise Refusal(f"env.agent_id=true: the observation has an {AGENT_ID} already. Drop it.")
            added[AGENT_ID] = gym.spaces.Discrete(len(self.numbers))
        choices = sum(self._actions.choices)
        if choices and not any(ACTION_MASK in path for path in paths):
            if settings.action_mask == "info" or (settings.action_mask == "auto" and self._infos_hold_masks()):
                added[ACTION_MASK] = gym.spaces.MultiBinary(choices)
        elif settings.action_mask == "info":
            raise Refusal("env.action_mask=info needs discrete actions, and an observation without a mask. Drop it.")
        return added

    def _infos_hold_masks(self) -> bool:
        infos = _by_agent(self.parallel_env.reset(seed=0), "reset", "observations", "infos")[1]
        return any(mask_in(infos.get(agent) or {}) is not None for agent in self.numbers)

    @property
    def score(self) -> float:
        """The mean return of the agents that have taken part in this episode."""
        return sum(self._returns.values()) / len(self._returns)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        arguments = {} if options is None else {"options": options}  # Not every env's `reset` takes them.
        answer = self.parallel_env.reset(seed=seed, **arguments)
        observations, infos = _by_agent(answer, "reset", "observations", "infos")
        self.present = {agent: self._seen_by(agent, observations, infos) for agent in self.parallel_env.agents}
        if not self.present:
            raise Misfit("self.agents is empty after reset, where it must list the agents that act first")
        self.last_infos, self.length = {}, 0
        self._returns = dict.fromkeys(self.present, 0.0)
        return self.present, infos

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        names = "observations", "rewards", "terminations", "truncations", "infos"
        observations, rewards, terminations, truncations, infos = _by_agent(
            self.parallel_env.step(action), "step", *names
        )
        self.length += 1
        out_of_time, before = self.length == self.time_limit, self.score
        staying = [each for each in self.parallel_env.agents if not (terminations.get(each) or truncations.get(each))]
        seen = {agent: self._seen_by(agent, observations, infos) for agent in staying}
        if not out_of_time:
            self._returns = dict.fromkeys(staying, 0.0) | self._returns
        earned = {agent: _number(rewards.get(agent, 0.0), agent) for agent in self._returns}
        self._returns = {agent: total + earned[agent] for agent, total in self._returns.items()}

        self.outcomes = {}
        for agent, earlier in self.present.items():
            if agent in seen:
                outcome = Outcome(seen[agent], earned[agent], False, out_of_time)
            elif truncations.get(agent) and not terminations.get(agent):
                last = self._seen_by(agent, observations, infos) if agent in observations else earlier
                outcome = Outcome(last, earned[agent], False, True)
            else:  # Nothing is learned from a terminal observation, and many envs give none.
                outcome = Outcome(earlier, earned[agent], True, False)
            self.outcomes[agent] = outcome
            if outcome.terminated or outcome.truncated:
                self.last_infos[agent] = infos.get(agent) or {}
        self.present = {} if out_of_time else seen
        truncated = not self.present and any(outcome.truncated for outcome in self.outcomes.values())
        self.last_step = self.present, self.score - before, not (self.present or truncated), truncated, infos
        return self.last_step

    def _seen_by(self, agent: Hashable, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> Any:
        if agent not in self.numbers:
            raise Misfit(f"{agent!r} is in self.agents, but not in self.possible_agents")
        if agent not in observations:
            raise Misfit(f"{agent!r} is in self.agents, but has no observation")
        if not self._added:
            return observations[agent]
        number, info = self.numbers[agent], infos.get(agent) or {}
        return completed(observations[agent], self.observation_space, self._actions, number, info)

    def state_space(self) -> gym.Space | None:
        """The space of the env's `state()`, or None if it has no such method. Call it after a reset."""
        try:
            state = self.parallel_env.state()
        except NotImplementedError:
            return None
        if state is None or isinstance(declared := getattr(self.parallel_env, "state_space", None), gym.Space):
            return None if state is None else declared
        if (state := np.asarray(state)).dtype.kind not in "biuf":
            raise Refusal("The env's state() is no array of numbers. Describe it in self.state_space.")
        if state.dtype == np.uint8:
            return gym.spaces.Box(0, 255, state.shape, np.uint8)
        return gym.spaces.Box(-np.inf, np.inf, state.shape)

    def render(self) -> Any:
        return self.parallel_env.render()

    def close(self) -> None:
        self.parallel_env.close()


def _by_agent(answer: Any, call: str, *names: str) -> tuple[Any, ...]:
    fits = isinstance(answer, tuple | list) and len(answer) == len(names)
    if not (fits and all(isinstance(part, Mapping) for part in answer)):
        raise Misfit(f"{call} must return ({', '.join(names)}), each a dict by agent, not {answer!r:.200}")
    return tuple(answer)


def _number(reward: Any, agent: Hashable) -> float:
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError, RuntimeError):
        raise Misfit(f"The reward of {agent!r} must be one number, not {reward!r:.100}") from None
