"""The noise that a policy explores with: new at every step, or held for several."""

import numpy as np

from rlrun.interfaces import Policy, State


class ExplorationNoise:
    """Samples the noise of `B` envs, which each keep theirs for `policy.noise_steps` steps, across rollouts too."""

    def __init__(self, policy: Policy, num_envs: int, rng: np.random.Generator) -> None:
        self._policy, self._num_envs, self._rng = policy, num_envs, rng
        self._held = np.empty((num_envs, 0), np.float32)
        self._steps_left = 0

    def sample(self, length: int) -> np.ndarray | list[np.ndarray]:
        """The noise [B, noise size] of each of the next `length` steps. Steps that share it share its memory."""
        policy, count = self._policy, self._num_envs
        if policy.noise_steps == 1:
            noise = policy.sample_noise(self._rng, length * count)
            return noise.reshape(length, count, *noise.shape[1:])
        rows: list[np.ndarray] = []
        while len(rows) < length:
            if not self._steps_left:
                self._held, self._steps_left = policy.sample_noise(self._rng, count), policy.noise_steps
            steps = min(self._steps_left, length - len(rows))
            rows += [self._held] * steps
            self._steps_left -= steps
        return rows

    def state_dict(self) -> State:
        """Entries for the state of a collector. There are none unless noise is being held."""
        return {"held_noise": self._held, "held_noise_steps": self._steps_left} if self._steps_left else {}

    def load_state_dict(self, state: State) -> None:
        self._held, self._steps_left = state.get("held_noise", self._held), state.get("held_noise_steps", 0)
