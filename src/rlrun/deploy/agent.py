"""A trained network with the preprocessing that it needs to act in one env."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.envs.shaping import lost_life
from rlrun.interfaces import Compile, Mode, Policy, eager
from rlrun.seeding import derive_seed, generator
from rlrun.spaces import ActionSpec, ObservationSpec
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
        self.observation_spec = observation_spec
        self.action_spec = action_spec
        self.seed = seed
        self.life_loss = life_loss  # whether a lost life clears the network's memory, as it did in training
        self.rng = np.random.default_rng(seed)  # for actions that are not greedy
        self._compile = compile
        self._observer = observation_spec.observer()
        self._carry = np.zeros((1, network.carry_size), np.float32)
        self._lives = 0
        self._policy_runners: dict[Mode, PolicyRunner] = {}

    def reset(self) -> None:
        """Clear the frame stack and the recurrent state. Call it at the start of each episode."""
        self._observer.reset()
        self._carry[:] = 0
        self._lives = 0

    def start_episode(self, number: int) -> int:
        """Reset for episode `number` of the run's final evaluation, and return the seed for the env's reset."""
        self.reset()
        self.rng = generator(self.seed, "report", "noise", number)
        return derive_seed(self.seed, "report", number)

    def act(self, obs: Any, greedy: bool = True, info: Mapping[str, Any] | None = None) -> Any:
        """The action for one observation. Raises `ValueError` if that does not fit the observation space.

        `info` came with the observation. It is needed only to tell a network with memory of a lost life.
        """
        if self.life_loss:
            self._forget_at_lost_life(info)
        mode: Mode = "greedy" if greedy else "sample"
        if mode not in self._policy_runners:
            self._policy_runners[mode] = PolicyRunner(self.network, self.observation_spec, 1, mode, self._compile)
        policy_runner = self._policy_runners[mode]
        encoded = self._observer(obs)
        for key, entry in encoded.items():
            if entry.dtype.kind == "f" and not np.isfinite(entry).all():  # The argmax of NaNs would be action 0.
                raise ValueError(f"The observation ({key}) is not finite.")
        policy_runner.carry[:] = self._carry
        action, _ = policy_runner(encoded, None if greedy else self.network.sample_noise(self.rng, 1))
        self._carry[:] = policy_runner.carry
        return self.action_spec.decode(action[0].copy())

    def _forget_at_lost_life(self, info: Mapping[str, Any] | None) -> None:
        """Clear the recurrent state at a lost life. The frame stack is kept, as in training."""
        if info is None and self.network.recurrent:
            warnings.warn(
                "This policy was trained with env.life_loss=true, so its memory should be cleared at a lost life. "
                "Pass the env's info: act(obs, info=info).",
                stacklevel=3,
            )
        before, self._lives = self._lives, (info or {}).get("lives", 0)
        if lost_life(before, self._lives):
            self._carry[:] = 0
