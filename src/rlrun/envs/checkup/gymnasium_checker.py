"""Gymnasium's own checker, with its complaints collected instead of printed or raised."""

import re
import warnings

import gymnasium as gym
from gymnasium.utils.env_checker import check_env

from rlrun.errors import FAULTS, explain
from rlrun.spaces import ACTION_MASK, ObservationSpec

# It says these of envs that rlrun takes as they are.
_HARMLESS = re.compile(
    "different from the unwrapped version|symmetric and normalized|observation space m(in|ax)imum value is -?infinity"
)
_DECORATION = re.compile(r"\x1b\[\d+m|WARN: ")
_LONGEST = 300


def checker_complaints(env: gym.Env, observations: ObservationSpec) -> list[str]:
    """Run Gymnasium's `check_env`, and return those of its warnings and errors that matter to rlrun."""
    env.action_space.seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            check_env(env, skip_render_check=True, skip_close_check=True)
            stopped = []
        except FAULTS as error:
            excuse = f" (It ignores the {ACTION_MASK}.)" if ACTION_MASK in observations.shapes else ""
            stopped = [explain(error).partition("\n")[0][:_LONGEST] + excuse]
    said = [_DECORATION.sub("", str(warning.message)) for warning in caught if warning.category is UserWarning]
    complaints = dict.fromkeys(text[:_LONGEST] for text in said if not _HARMLESS.search(text))
    return [f"Gymnasium's checker: {text}" for text in [*complaints, *stopped]]
