"""Gives a vector env the warnings that `FirstSteps` gives an ordinary one, from what its copy 0 returns."""

from collections.abc import Mapping
from typing import Any

from rlrun.envs.base import Envs
from rlrun.envs.first_steps import FirstSteps
from rlrun.envs.vector.arrays import info_row, observation_row
from rlrun.envs.vector.driver import Answer, Driver
from rlrun.envs.vector.single import FirstCopy
from rlrun.settings.env import EnvSettings
from rlrun.system.notices import notice


class Watch:
    """Is shown the first resets and steps of a vector env."""

    def __init__(self, driver: Driver, settings: EnvSettings, envs: Envs, *, stock: bool) -> None:
        self._driver = driver
        self._first_steps = FirstSteps(FirstCopy(driver), settings, envs, stock=stock)
        if driver.declared_mode is None:
            notice(
                f'Warning: env={settings.label} has no metadata["autoreset_mode"], so it is taken to reset in the step '
                "after an episode's last. Declare its gymnasium.vector.AutoresetMode.",
                warning=True,
            )

    def see_reset(self, obs: Any, info: Mapping[str, Any]) -> None:
        row = observation_row(obs, self._driver.observation_space, 0), info_row(info, 0)
        self._first_steps.watch(row, is_step=False)

    def see_step(self, answer: Answer) -> bool:
        """Returns whether it wants to see more."""
        ((obs, info),) = self._driver.last_moments(answer, [0])
        self._first_steps.watch((obs, answer.reward[0], answer.terminated[0], answer.truncated[0], info), is_step=True)
        return self._first_steps.is_watching

    def close(self) -> None:
        self._first_steps.close()
