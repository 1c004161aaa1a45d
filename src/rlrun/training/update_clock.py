"""The source of rollouts of an offline algorithm, which has all of its experience from the start."""

import torch

from rlrun.envs.base import Episode
from rlrun.interfaces import State
from rlrun.rollout import FinalObs, Rollout
from rlrun.spaces import ActionSpec, ObservationSpec


class UpdateClock:
    """The `RolloutSource` that only counts. Its rollouts have `T` steps of no envs, each of which is an update."""

    policy_runner = None

    def __init__(self, observations: ObservationSpec, actions: ActionSpec, budget: int) -> None:
        self.observation_spec, self.action_spec = observations, actions
        self.steps = 0
        self._budget = budget
        self._rollouts: dict[int, Rollout] = {}  # by length

    def start(self) -> None: ...

    def collect(self, length: int, random_steps: int = 0) -> tuple[Rollout, list[Episode]]:
        """Count on to the next multiple of `length`, or to the end of the budget if that comes first."""
        length = min(length - self.steps % length, self._budget - self.steps)
        self.steps += length
        if length not in self._rollouts:
            self._rollouts[length] = self._of_no_envs(length)
        return self._rollouts[length], []

    def _of_no_envs(self, length: int) -> Rollout:
        def obs(*batch: int) -> dict[str, torch.Tensor]:
            return {key: torch.from_numpy(entry) for key, entry in self.observation_spec.zeros(*batch).items()}

        flags, nowhere = torch.zeros(length + 1, 0, dtype=torch.bool), torch.zeros(0, dtype=torch.int64)
        return Rollout(
            obs=obs(length + 1, 0),
            first=flags,
            action=torch.zeros(length, 0, *self.action_spec.shape),
            reward=torch.zeros(length, 0),
            terminated=flags[1:],
            truncated=flags[1:],
            extras={},
            carry=None,
            final_obs=FinalObs(nowhere, nowhere, obs(0), None),
        )

    def state_dict(self) -> State:
        return {"steps": self.steps}

    def load_state_dict(self, state: State) -> str | None:
        self.steps = state["steps"]
        return None
