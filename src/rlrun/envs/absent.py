"""`env=none`: an offline run with no env to step. It knows only the spaces of its data."""

from typing import Any, NoReturn

import numpy as np

from rlrun.envs.base import Envs
from rlrun.errors import Refusal
from rlrun.spaces import ActionSpec, ObservationSpec


def refuse(*_arguments: Any, **_keywords: Any) -> NoReturn:
    """Stands in for whatever would make or step an env."""
    raise Refusal("This run has env=none, so there is no env to play in. Name one, as in env.id=Pendulum-v1.")


class SpacesOnly(Envs):
    """Takes the place of the training envs, from which a run reads its spaces."""

    num_envs, time_limit = 1, None

    def __init__(self, observations: ObservationSpec, actions: ActionSpec) -> None:
        self.observation_spec, self.action_spec = observations, actions

    def reset(self, seeds: dict[int, int]) -> NoReturn:
        refuse()

    def step(self, action: np.ndarray) -> NoReturn:
        refuse()

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def close(self) -> None: ...
