"""An agent playing the episodes of its reported score, to be watched or recorded."""

import traceback
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rlrun.deploy.agent import Agent
from rlrun.deploy.screen import Screen
from rlrun.deploy.video import write_video
from rlrun.envs.base import Episode
from rlrun.envs.building import time_limit
from rlrun.envs.emulators import time_limit as atari_time_limit
from rlrun.envs.quirks import forgetter
from rlrun.errors import RunFailure
from rlrun.seeding import derive_seed, generator
from rlrun.settings.env import AtariSettings
from rlrun.settings.run import RunSettings
from rlrun.training.global_rng import preserved_global_rng


class Playback:
    def __init__(self, agent: Agent, screen: Screen, settings: RunSettings) -> None:
        self.played: list[Episode] = []
        self._agent, self._screen, self._settings = agent, screen, settings
        limit = atari_time_limit(settings.env) if isinstance(settings.env, AtariSettings) else time_limit(screen.env)
        self._cap = settings.eval.cap(limit)

    def show(self, episodes: int) -> None:
        """An env with a window draws in it as it steps."""
        with preserved_global_rng(derive_seed(self._settings.seed, "report")):
            for _ in self._moments(episodes):
                if self._screen.was_closed():
                    return

    def record(self, path: Path, episodes: int) -> None:
        with preserved_global_rng(derive_seed(self._settings.seed, "report")):
            pictures = (self._screen.picture() for _ in self._moments(episodes))
            write_video(path, pictures, self._screen.frames_a_second)

    def _moments(self, episodes: int) -> Iterator[None]:
        """Pauses at each state that the env reaches."""
        try:
            for number in range(episodes):
                yield from self._episode(number)
        except Exception as error:
            raise RunFailure(f"Playing failed:\n{''.join(traceback.format_exception(error)).rstrip()}") from error

    def _episode(self, number: int) -> Iterator[None]:
        agent, env, seed = self._agent, self._screen.env, self._settings.seed
        agent.reset()
        agent.rng = generator(seed, "report", "noise", number)
        if forget := forgetter(env):
            forget(env.unwrapped)
        obs, _ = env.reset(seed=derive_seed(seed, "report", number))
        yield
        score, length, over = 0.0, 0, False
        while not over and length < self._cap:
            obs, reward, terminated, truncated, _ = env.step(agent.act(obs, bool(self._settings.eval.greedy)))
            score, length, over = score + np.asarray(reward).item(), length + 1, terminated or truncated
            yield
        self.played.append(Episode(0, score, length, {}))
