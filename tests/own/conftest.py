import shutil
from pathlib import Path

import gymnasium as gym
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def examples(project):
    """A project folder that holds a copy of the examples."""
    shutil.copytree(EXAMPLES, project, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", "runs", "ml*"))
    yield project
    gym.registry.pop("Inventory-v0", None)  # so that the next copy can register it


@pytest.fixture
def brief(train):
    """Trains PPO for two small updates."""
    defaults = "steps=32 algo.rollout_steps=16 algo.batch_size=16 algo.epochs=1 model.hidden=[8] fast=false"
    return lambda overrides: train(f"{defaults} {overrides}")
