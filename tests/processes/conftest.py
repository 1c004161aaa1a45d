import pytest

OWN = """
import os
import pathlib
import time

import gymnasium as gym
import torch
from gymnasium.envs.classic_control import CartPoleEnv

import rlrun


class Noting(rlrun.Callback):
    \"\"\"Leaves each process's id and its first observation in the working folder.\"\"\"

    def on_iteration(self, trainer, metrics):
        if not (file := pathlib.Path(f"rank{trainer.algorithm.context.ranks.rank}")).exists():
            (partial := file.with_suffix(".partial")).write_text(f"{os.getpid()} {trainer.rollout.obs['vector'][0]}")
            partial.rename(file)


class OneStops(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        if trainer.algorithm.context.ranks.rank == 1 and trainer.step >= 64:
            trainer.request_stop()


class OneFails(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        if trainer.algorithm.context.ranks.rank == 1 and trainer.step >= 64:
            raise KeyError("a fault of rank 1")


class OwnOptimizer(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.predictor = torch.nn.Linear(4, 1)
        self.adam = torch.optim.Adam(self.predictor.parameters())

    def learn(self, rollout, step):
        self.adam.zero_grad()
        self.predictor(rollout.obs["vector"]).square().mean().backward()
        self.adam.step()
        return super().learn(rollout, step)


class EndlessEvaluation(CartPoleEnv):
    def step(self, action):
        pathlib.Path("stepped").touch()
        time.sleep(0.001)
        return self.observation_space.sample() * 0, 1.0, False, False, {}
"""


@pytest.fixture
def project(project):
    """A project with callbacks that know their rank."""
    (project / "own.py").write_text(OWN)
    return project
