"""With `hydra.job.chdir=true`, all of a run works in one folder."""

import json

import pytest
from commands import command, summary
from every_algorithm import CASES

PRICED = """
import os, pathlib
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv

class Priced(CartPoleEnv):
    def __init__(self, path="price.csv", mode=None):
        super().__init__()
        assert mode in (None, "train")
        self.price = float(pathlib.Path(path).read_text())
        with pathlib.Path(__file__).with_name("folders.txt").open("a") as file:
            print(os.getcwd(), file=file)

    def step(self, action):
        return super().step(action)[0], self.price, True, False, {}

gym.register("PricedPole-v0", Priced)
"""
RUN = f"{CASES['ppo-discrete']} env=priced:PricedPole-v0 hydra.job.chdir=true tracking.uri=none run_dir=runs/one"


@pytest.fixture(autouse=True)
def files(project):
    (project / "priced.py").write_text(PRICED)
    (project / "price.csv").write_text("7")
    (project / "train").mkdir()


def test_every_env_is_made_in_the_runs_folder_and_finds_its_file(project):  # case 46
    command(f"{RUN} env.kwargs.path=price.csv env.kwargs.mode=train stop.steps=64")
    command("resume runs/one")
    assert set((project / "folders.txt").read_text().splitlines()) == {str(project / "runs/one")}
    assert summary("runs/one")["eval_return"] == 7 and summary("runs/one")["resumes"][0]["exact"]
    assert "path: price.csv" in (project / "runs/one/config.yaml").read_text()
    assert json.loads(command("eval runs/one --json").stdout)["mean"] == 7


def test_a_file_that_is_not_in_that_folder_is_missed_before_training(project):  # case 46
    said = command(RUN, expect=2).stderr
    assert "price.csv" in said and "${hydra:runtime.cwd}" in said and not (project / "runs").exists()
