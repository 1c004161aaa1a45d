"""Replays the episodes of a run's final evaluation, to be watched or recorded."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rlrun.deploy.agent import Agent
from rlrun.deploy.evaluation_env import EvaluationEnv
from rlrun.deploy.screen import Screen
from rlrun.deploy.video import write_video
from rlrun.envs.base import Episode
from rlrun.errors import FAULTS, RunFailure, explain
from rlrun.seeding import derive_seed
from rlrun.settings.run import RunSettings
from rlrun.training.global_rng import preserved_global_rng


class Playback:
    """Runs an agent in a rendering env. `played` collects the finished episodes."""

    def __init__(self, agent: Agent, screen: Screen, settings: RunSettings) -> None:
        self.played: list[Episode] = []
        self._agent, self._screen, self._settings = agent, screen, settings
        self._env = EvaluationEnv(screen.env, settings)
        agent.seed, agent.life_loss = settings.seed, settings.env.life_loss

    def show(self, episodes: int) -> None:
        """Run the episodes in a window, until they end or the user closes it."""
        with preserved_global_rng(derive_seed(self._settings.seed, "report")):
            for _ in self._moments(episodes):
                if self._screen.was_closed():
                    return

    def record(self, path: Path, episodes: int) -> None:
        """Run the episodes, and write their frames to a video file."""
        with preserved_global_rng(derive_seed(self._settings.seed, "report")):
            pictures = (self._screen.picture() for _ in self._moments(episodes))
            write_video(path, pictures, self._screen.frames_a_second)

    def _moments(self, episodes: int) -> Iterator[None]:
        """Yield after each reset and each step, so that the caller can take a frame."""
        try:
            for number in range(episodes):
                yield from self._episode(number)
        except FAULTS as error:
            raise RunFailure(f"Playing failed: {explain(error)}") from error

    def _episode(self, number: int) -> Iterator[None]:
        agent, env, greedy = self._agent, self._env, bool(self._settings.eval.greedy)
        obs, info = env.reset(seed=agent.start_episode(number))
        yield
        score, length, over = 0.0, 0, False
        while not over:
            obs, reward, terminated, truncated, info = env.step(agent.act(obs, greedy, info))
            score, length, over = score + np.asarray(reward).item(), length + 1, terminated or truncated
            yield
        self.played.append(Episode(0, score, length, {}))
