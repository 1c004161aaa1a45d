"""A trained network with the preprocessing that it needs to act in one env."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.deploy.batches import BatchMemory, rows_of
from rlrun.deploy.teams import TeamMemory
from rlrun.envs.shaping import lost_life
from rlrun.interfaces import Compile, Mode, Policy, eager
from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ActionSpec, Observation, ObservationSpec
from rlrun.spaces.nesting import map_parts, outline
from rlrun.training.policy_runner import PolicyRunner


class Agent:
    """Maps raw observations to actions of the env's space. It does the stacking, normalisation and recurrence."""

    def __init__(
        self,
        network: Policy,
        observation_spec: ObservationSpec,
        action_spec: ActionSpec,
        seed: int = 0,
        compile: Compile = eager,
        life_loss: bool = False,
    ) -> None:
        self.network = network.eval()
        self.observation_spec = observation_spec.for_actor()
        self.action_spec = action_spec
        self.seed = seed
        self.life_loss = life_loss  # whether a lost life clears the network's memory, as it did in training
        self.rng = np.random.default_rng(seed)  # for actions that are not greedy
        self._compile = compile
        self._observer = self.observation_spec.observer()
        self._team = TeamMemory(self.observation_spec, action_spec, network.carry_size)
        self._carry = np.zeros((1, network.carry_size), np.float32)
        self._lives = 0
        self._policy_runners: dict[Mode, PolicyRunner] = {}
        self._batch: BatchMemory | None = None

    def reset(self) -> None:
        """Clear the frame stack and the recurrent state. Call it at the start of each episode."""
        self._observer.reset()
        self._team.keep_only(())
        self._carry[:] = 0
        self._lives = 0
        self._batch = None

    def start_episode(self, number: int) -> int:
        """Reset for episode `number` of the run's final evaluation, and return the seed for the env's reset."""
        self.reset()
        self.rng = generator(self.seed, "report", "noise", number)
        return derive_seed(self.seed, "report", number)

    def act(self, obs: Any, greedy: bool = True, info: Mapping[str, Any] | None = None) -> Any:
        """The action for one observation. Raises `ValueError` if that does not fit the observation space.

        `info` came with the observation. It is needed only to tell a network with memory of a lost life.

        A policy of several agents also takes a dict of observations by agent, with their infos, and returns a dict.
        """
        if self._team.is_by_agent(obs):
            return self._act_for_team(obs, greedy, info or {})
        if self.life_loss:  # It clears the recurrent state. The frame stack is kept, as in training.
            before, self._lives = self._lives, self._lives_in(info)
            if lost_life(before, self._lives):
                self._carry[:] = 0
        encoded = self._observer(obs)
        return self._action(encoded, self._carry, None if greedy else self.network.sample_noise(self.rng, 1))

    def _act_for_team(self, observations: Any, greedy: bool, infos: Mapping[Any, Any]) -> dict[Any, Any]:
        # Absent agents use up their noise too, as in an evaluation.
        noise = [None if greedy else self.network.sample_noise(self.rng, 1) for _ in self._team.carry]
        return {
            agent: self._action(encoded, self._team.carry[number : number + 1], noise[number])
            for agent, number, encoded in self._team.observe(observations, infos)
        }

    def _action(self, encoded: Observation, carry: np.ndarray, noise: np.ndarray | None) -> Any:
        """The env's form of one action, which is greedy without `noise`. `carry` [1, carry_size] moves on in place."""
        mode: Mode = "greedy" if noise is None else "sample"
        if mode not in self._policy_runners:
            self._policy_runners[mode] = PolicyRunner(self.network, self.observation_spec, 1, mode, self._compile)
        policy_runner = self._policy_runners[mode]
        policy_runner.carry[:] = carry
        action, _ = policy_runner(_finite(encoded), noise)
        carry[:] = policy_runner.carry
        return self.action_spec.decode(action[0].copy())

    def act_batch(
        self, observations: Any, greedy: bool = True, starts: Any = None, info: Mapping[str, Any] | None = None
    ) -> Any:
        """The actions [B, ...] for a list of observations, or for a batch as a Gymnasium `VectorEnv` returns it.

        A policy that stacks frames or is recurrent takes each row to be the next step of the same env. `starts` [B] is
        true for the rows that begin an episode, and `reset` begins them all. `info` is the vector env's, as in `act`.
        Mixed actions come as a `VectorEnv` takes them: a dict or a tuple of arrays [B, ...].
        """
        if not (rows := rows_of(observations, self.observation_spec.space)):
            return map_parts(lambda space: np.empty((0, *space.shape), space.dtype), outline(self.action_spec.space))
        memory = self._memory_for(len(rows))
        if starts is not None:
            memory.forget(starts)
        if self.life_loss:
            before, memory.lives = memory.lives, np.zeros(len(rows), int) + self._lives_in(info)
            memory.carry[lost_life(before, memory.lives)] = 0
        # Not compiled, since each new size of batch would be compiled anew.
        runner = PolicyRunner(self.network, self.observation_spec, len(rows), "greedy" if greedy else "sample", eager)
        runner.carry[:] = memory.carry
        noise = None if greedy else self.network.sample_noise(self.rng, len(rows))
        actions, _ = runner(_finite(memory.observe(rows)), noise)
        memory.carry[:] = runner.carry
        return self.action_spec.decode_batch(actions.copy())

    def _memory_for(self, size: int) -> BatchMemory:
        remembers = self.network.recurrent or any(count > 1 for count in self.observation_spec.frames.values())
        if self._batch is not None and len(self._batch) != size and remembers:
            raise ValueError(
                f"This policy remembers the {len(self._batch)} envs of its last batch, and this one has {size}. "
                "Call reset() first."
            )
        if self._batch is None or len(self._batch) != size:
            self._batch = BatchMemory(self.observation_spec, size, self.network.carry_size)
        return self._batch

    def _lives_in(self, info: Mapping[str, Any] | None) -> Any:
        if info is None and self.network.recurrent:
            warnings.warn(
                "This policy was trained with env.life_loss=true, so its memory should be cleared at a lost life. "
                "Pass the env's info: act(obs, info=info).",
                stacklevel=3,
            )
        return (info or {}).get("lives", 0)


def _finite(encoded: Observation) -> Observation:
    for key, entry in encoded.items():
        if entry.dtype.kind == "f" and not np.isfinite(entry).all():  # The argmax of NaNs would be action 0.
            raise ValueError(f"The observation ({key}) is not finite.")
    return encoded
